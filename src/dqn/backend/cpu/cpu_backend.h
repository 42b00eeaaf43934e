#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "dqn/backend/backend.h"
#include "dqn/backend/cpu/buffer.h"
#include "dqn/backend/cpu/kernels.h"
#include "dqn/backend/cpu/layout.h"
#include "dqn/backend/cpu/noisy_weights.h"
#include "dqn/base/system.h"

namespace dqn::cpu {

// What a back end shares with its passes.
struct Context {
  Context(const Network& network, const Kernels& chosen, ThreadPool& threads);

  float* array(Array which) { return arrays.data() + static_cast<size_t>(which) * array_stride; }
  const float* array(Array which) const {
    return arrays.data() + static_cast<size_t>(which) * array_stride;
  }

  NoisyWeights& noisy(Array weights) { return noisy_weights.at(static_cast<size_t>(weights)); }

  // The array that holds this layer's weights as a pass must use them.
  const float* weights(Array which, size_t layer) {
    return layout.noisy(layer) ? noisy(which).values() : array(which);
  }

  // All arithmetic goes through here, so that it rounds alike on every thread.
  template <class Body>
  void For(int count, const Body& body) {
    pool.For(count, [&](int i) {
      const FlushDenormals flush;
      body(i);
    });
  }

  // For items too small to be a task each. The body gets a task's first item and its end.
  template <class Body>
  void ForRanges(size_t count, size_t per_task, const Body& body) {
    For(DivideUp(static_cast<int>(count), static_cast<int>(per_task)),
        [&](int task) { body(task * per_task, std::min((task + 1) * per_task, count)); });
  }

  Layout layout;
  const Kernels& kernels;
  ThreadPool& pool;
  size_t array_stride;
  Buffer<float> arrays;
  InputStats input_stats;
  std::vector<uint8_t> background_cells;
  std::array<NoisyWeights, 2> noisy_weights;  // Online and target.
  std::vector<float> head_connections;        // By weight, 1 or 0. Empty if the head is one stream.
  std::vector<LiveBits> gradient_rows;        // By slab. The gradient is 0 in all other rows.
  UpdateResult last_gradient;
};

// Exact float32 that computes each distinct product once. docs/architecture.md explains how.
class CpuBackend final : public Backend {
 public:
  CpuBackend(const Network& network, const Kernels& kernels, ThreadPool& pool)
      : context_(network, kernels, pool) {}

  std::unique_ptr<Pass> NewPass(int usual_states) override;
  void SetInputStats(const InputStats& stats) override;
  void Apply(const Update& update, const Noise& next_noise) override;
  std::vector<UpdateResult> TakeResults() override { return std::exchange(results_, {}); }
  void BlendTarget(float share) override;
  void SetNoise(Array weights, const Noise& noise) override;
  Parameters Read(Array array) override;
  void Write(Array array, const Parameters& values) override;

 private:
  template <class Body>
  void ForSlabs(size_t first, const Body& body);
  void AddNoise(Array weights, const Slab& slab);

  Context context_;
  std::vector<UpdateResult> results_;
};

}  // namespace dqn::cpu
