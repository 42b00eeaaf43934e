#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dqn/base/stopwatch.h"

namespace dqn {

// Places runs on the visible GPUs by their free memory, of which other programs may hold part.
class GpuScheduler {
 public:
  // Throws an InputError if there is no GPU.
  GpuScheduler();

  size_t FindGpuWithMostMemory();
  int64_t GetAvailableBytes(size_t gpu_index) const { return gpus_[gpu_index].available_bytes; }

  // The value for CUDA_VISIBLE_DEVICES.
  const std::string& GetName(size_t gpu_index) const { return gpus_[gpu_index].name; }

  void Reserve(size_t gpu_index, int64_t bytes);
  void Release(size_t gpu_index, int64_t bytes);

 private:
  struct Gpu {
    std::string name;
    int64_t capacity_bytes = 0;  // The most that has been free.
    int64_t reserved_bytes = 0;
    int64_t available_bytes = 0;
  };

  void MeasureFreeMemory();

  std::vector<Gpu> gpus_;
  std::optional<Stopwatch> since_measurement_;  // Empty once a run has ended.
};

}  // namespace dqn
