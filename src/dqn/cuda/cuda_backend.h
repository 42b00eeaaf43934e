#pragma once

#include <array>
#include <mutex>

#include "dqn/backend/backend.h"
#include "dqn/cuda/frame_cache.h"

namespace dqn::cuda {

class CudaPass;

// What a back end shares with its passes.
struct Context {
  Context(const Network& network, std::unique_ptr<Device> opened);

  float* array(Array which) const { return arrays[static_cast<size_t>(which)].data(); }

  // These two wait for the device.
  template <class T>
  void Upload(T* to, std::span<const T> values) const {
    device->Copy(to, values.data(), values.size_bytes());
    device->Wait();
  }
  std::vector<float> Download(const float* from, size_t count) const;

  // Waits for the device, and gathers what it has reported.
  void Finish();

  std::unique_ptr<Device> device;  // First, so that it outlives its memory.
  std::mutex mutex;                // Guards the device.
  Layout layout;
  Outbox outbox;
  FrameCache frames;
  std::array<Memory<float>, 5> arrays;
  Memory<uint8_t> background;
  Memory<float> feature_mean, feature_scale;
  std::array<std::vector<float>, 2> noise;  // Online and target.
  CudaPass* learning_pass = nullptr;        // The last to be told to run Backward.
  int passes = 0;

  struct Awaited {
    std::span<const SampleResult> samples;
    const float* gradient_norm;
  };
  std::vector<Awaited> awaited;  // In the outbox.
  std::vector<UpdateResult> results;
};

// Dense products, with a whole update as one graph. docs/gpu.md explains how.
class CudaBackend final : public Backend {
 public:
  CudaBackend(const Network& network, std::unique_ptr<Device> device);

  std::unique_ptr<Pass> NewPass(int usual_states) override;
  void SetInputStats(const InputStats& stats) override;
  void KeepFrames(const FrameSource& source) override;
  void Apply(const Update& update, const Noise& next_noise) override;
  std::vector<UpdateResult> TakeResults() override;
  void BlendTarget(float share) override;
  void SetNoise(Array weights, const Noise& noise) override;
  Parameters Read(Array array) override;
  void Write(Array array, const Parameters& values) override;

 private:
  GradientNorm Norm() const;

  Context context_;
  Memory<float> gradient_squares_;
};

}  // namespace dqn::cuda
