#include "dqn/sweep/gpu_scheduler.h"

#include <algorithm>
#include <sstream>

#include "dqn/backend/backend.h"
#include "dqn/base/process.h"

namespace dqn {

GpuScheduler::GpuScheduler() {
  MeasureFreeMemory();
  std::istringstream names(GetEnvironmentVariables()["CUDA_VISIBLE_DEVICES"]);
  for (size_t i = 0; i < gpus_.size(); ++i) {
    if (!std::getline(names, gpus_[i].name, ',')) gpus_[i].name = std::to_string(i);
  }
}

void GpuScheduler::MeasureFreeMemory() {
  const std::vector<int64_t> free_bytes = GetFreeGpuBytes();
  gpus_.resize(free_bytes.size());
  for (size_t i = 0; i < gpus_.size(); ++i) {
    Gpu& gpu = gpus_[i];
    gpu.capacity_bytes = std::max(gpu.reserved_bytes == 0 ? 0 : gpu.capacity_bytes, free_bytes[i]);
    // A run that has just started has not yet allocated what it reserved.
    gpu.available_bytes = std::min(free_bytes[i], gpu.capacity_bytes - gpu.reserved_bytes);
  }
  since_measurement_.emplace();
}

size_t GpuScheduler::FindGpuWithMostMemory() {
  constexpr double kMaxAgeSeconds = 60;  // A measurement creates a context on each GPU.
  if (!since_measurement_ || since_measurement_->seconds() > kMaxAgeSeconds) MeasureFreeMemory();
  return std::ranges::max_element(gpus_, {}, &Gpu::available_bytes) - gpus_.begin();
}

void GpuScheduler::Reserve(size_t gpu_index, int64_t bytes) {
  gpus_[gpu_index].reserved_bytes += bytes;
  gpus_[gpu_index].available_bytes -= bytes;
}

void GpuScheduler::Release(size_t gpu_index, int64_t bytes) {
  gpus_[gpu_index].reserved_bytes -= bytes;
  since_measurement_.reset();
}

}  // namespace dqn
