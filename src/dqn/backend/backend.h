// The seam between learning and arithmetic. A back end knows layers, and loops over the rules in
// model/. It knows nothing of environments, replay or schedules.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dqn/base/batch.h"
#include "dqn/base/options.h"
#include "dqn/base/thread_pool.h"
#include "dqn/model/network.h"
#include "dqn/model/objective.h"
#include "dqn/model/optimizer.h"

namespace dqn {

// The arrays that a back end keeps, each with one value per parameter.
enum class Array { kOnline, kTarget, kGradient, kFirstMoment, kSecondMoment };

// The working memory for one batch of states. Different passes may run at the same time, while
// nothing writes the weights and only one runs Backward. A state's outputs do not depend on the
// rest of its batch, beyond rounding on a GPU.
//
// A back end may put work off until a result is asked for, so the stacks must stay valid until
// then.
class Pass {
 public:
  virtual ~Pass() = default;

  virtual void Load(const Stacks& stacks) = 0;

  // Runs the loaded states through the online or the target weights.
  virtual void Forward(Array weights) = 0;

  // The last layer's outputs, [state][output], from the last Forward with those weights.
  virtual std::span<const float> Outputs(Array weights) = 0;

  // A hidden layer's outputs after the ReLU, [state][y][x][channel]. For diagnostics and tests.
  virtual std::vector<float> Activations(int layer) = 0;

  // Scores the online outputs, and keeps the gradient there. Both passes must have run the weights
  // that the objective reads, and this one the online weights last. `target` is kTarget, or kOnline
  // if there is no target network.
  virtual void RunLoss(const Objective& objective, std::span<const Transition> transitions,
                       Pass& next, Array target) = 0;

  // Replaces the gradient that RunLoss kept.
  virtual void SetOutputGradient(std::span<const float> d_outputs) = 0;

  // Takes that gradient back through the online weights, into the back end's gradient array.
  virtual void Backward() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // The pass must not outlive the back end. A device sets memory aside for that many states now.
  virtual std::unique_ptr<Pass> NewPass(int usual_states) = 0;

  virtual void SetInputStats(const InputStats& stats) = 0;

  // Announces a source that outlives the back end, and whose frames are read again and again.
  // Throws an InputError if the device has no room for them.
  virtual void KeepFrames(const FrameSource& /*source*/) {}

  // Steps the online weights along the gradient, and gives a noisy network its next noise. A device
  // may still be at it when this returns.
  virtual void Apply(const Update& update, const Noise& next_noise) = 0;

  // Waits for the updates since the last call, and returns what they saw, in order.
  virtual std::vector<UpdateResult> TakeResults() = 0;

  // Moves the target weights this share of the way to the online ones. 1 is an exact copy.
  virtual void BlendTarget(float share) = 0;

  // For a noisy network. Call it between any other change to these weights and the next Forward.
  virtual void SetNoise(Array weights, const Noise& noise) = 0;

  virtual Parameters Read(Array array) = 0;
  virtual void Write(Array array, const Parameters& values) = 0;  // Not the gradient.
};

// Where and how the arithmetic runs. It changes only the speed and the rounding.
struct DeviceOptions {
  std::string device = "auto";
  std::string simd = "auto";
  int threads = 0;
  bool tf32 = false;

  void Describe(Options& options);
};

struct DeviceInfo {
  std::string device;
  std::string simd;
  std::string gpu;  // Its name, or empty.
};

// What "auto" stands for here. Throws an InputError if this machine lacks what was asked for.
DeviceInfo ResolveDevice(const DeviceOptions& options);

// The free memory of each GPU that CUDA shows; 0 for one that accepts no further process. Throws an
// InputError if there is no GPU.
std::vector<int64_t> GetFreeGpuBytes();

// The instruction sets that this processor can run, fastest first.
Names AvailableSimd();

// All arrays start at 0. `pool` must outlive the back end.
std::unique_ptr<Backend> MakeBackend(const Network& network, const DeviceOptions& options,
                                     ThreadPool& pool);

// As pass.Forward(Array::kOnline), under `noise` in place of the back end's own. It changes nothing
// that passes share, so each may have its own noise. Only for a pass of the CPU back end.
void ForwardWithNoise(Pass& pass, const Noise& noise);

// The most memory that a pass over `states` states can need, when they have nothing in common.
int64_t MaxPassBytes(const Network& network, int states);

}  // namespace dqn
