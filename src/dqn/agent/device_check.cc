#include "dqn/agent/device_check.h"

#include <algorithm>
#include <cmath>

#include "dqn/base/error.h"

namespace dqn {
namespace {

constexpr int kStates = 4;
constexpr int kUpdates = 3;  // The later ones replay what the first recorded.

std::vector<uint8_t> RandomStates(const StackShape& stack, Random& random) {
  std::vector<uint8_t> bytes(kStates * stack.bytes(), 1);
  for (uint8_t* frame = bytes.data(); frame != bytes.data() + bytes.size();
       frame += stack.frame.bytes()) {
    std::generate_n(frame, stack.frame.pixel_bytes(), [&] { return random.Below(256); });
    for (int i = 0; i < stack.frame.features; ++i) {
      const auto feature = static_cast<float>(random.Fraction());
      std::memcpy(frame + stack.frame.pixel_bytes() + i * sizeof(float), &feature, sizeof(float));
    }
  }
  return bytes;
}

void RequireClose(const char* what, std::span<const float> ours, std::span<const float> cpus,
                  double tolerance) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < cpus.size(); ++i) {
    error += std::pow(double{ours[i]} - cpus[i], 2);
    size += std::pow(double{cpus[i]}, 2);
  }
  if (std::sqrt(error) <= tolerance * std::sqrt(size)) return;
  throw Error(
      "the GPU and the CPU disagree on a test update: the {} differ by {:.2g} of their size. "
      "Nothing was trained; use --device cpu",
      what, std::sqrt(error / size));
}

// Returns the change in the weights.
Parameters Step(Learner& learner, const Parameters& before) {
  learner.ApplyGradient(0);
  Parameters change = learner.weights();
  std::ranges::transform(change, before, change.begin(), std::minus());
  return change;
}

}  // namespace

// A ReLU's input that is within rounding of 0 may fall on either side, and takes a unit's gradient
// with it. So only the outputs can be held to a tight tolerance.
void CheckAgainstCpu(LearnerOptions options, const Network& network, const DeviceOptions& device,
                     ThreadPool& pool) {
  options.batch_size = kStates;
  options.learning_rate = 1e-3;
  Learner ours(options, network, 0, device, pool);
  Learner cpu(options, network, 0, {.simd = device.simd}, pool);
  Random random(0, Purpose::kDiagnostics);
  for (int update = 0; update < kUpdates; ++update) {
    const std::vector<uint8_t> states = RandomStates(network.stack, random);
    const std::vector<uint8_t> next_states = RandomStates(network.stack, random);
    const PlainFrames now(states, network.stack.frame);
    const PlainFrames next(next_states, network.stack.frame);
    Batch batch{now.All(), next.All(), {}};
    for (int i = 0; i < kStates; ++i) {
      batch.transitions.push_back({random.Below(network.head.actions), 1, 0.5f});
    }
    const Parameters weights = network.InitialParameters(update);
    for (Learner* learner : {&ours, &cpu}) {
      learner->SetWeights(weights);
      learner->ComputeGradient(batch);
    }
    const Parameters our_step = Step(ours, weights);
    const Parameters cpu_step = Step(cpu, weights);
    RequireClose("outputs", ours.pass().Outputs(Array::kOnline), cpu.pass().Outputs(Array::kOnline),
                 device.tf32 ? 1e-2 : 1e-4);
    RequireClose("gradients", ours.Read(Array::kGradient), cpu.Read(Array::kGradient),
                 device.tf32 ? 0.2 : 0.03);
    RequireClose("steps", our_step, cpu_step, device.tf32 ? 0.5 : 0.2);
  }
}

}  // namespace dqn
