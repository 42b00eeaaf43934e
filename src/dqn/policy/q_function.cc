#include "dqn/policy/q_function.h"

#include <algorithm>
#include <optional>

#include "dqn/base/error.h"

namespace dqn {
namespace {

Network WithoutNoise(const Policy& policy) {
  NetworkOptions options = policy.settings.network;
  options.noisy = false;
  return {options, policy.frame, static_cast<int>(policy.actions.size())};
}

Noise MakeZeroNoise(const Network& network) {
  Noise noise;
  for (const Layer& layer : network.layers) {
    noise.push_back({std::vector<float>(layer.fan_in()), std::vector<float>(layer.out_channels)});
  }
  return noise;
}

}  // namespace

struct QFunction::Model {
  Model(const Policy& policy, const std::string& simd, bool keep_noise)
      : stack(policy.stack()), head{static_cast<int>(policy.actions.size()), false, {}} {
    if (policy.linear()) {
      linear = policy;
      return;
    }
    if (keep_noise && policy.settings.network.noisy) noisy_network = policy.network();
    const Network network = noisy_network ? *noisy_network : WithoutNoise(policy);
    head = network.head;
    backend = MakeBackend(network, {.simd = simd}, pool);
    const std::span parameters(policy.parameters.data(), network.parameter_count());
    backend->Write(Array::kOnline, {parameters.begin(), parameters.end()});
    if (noisy_network) backend->SetNoise(Array::kOnline, MakeZeroNoise(network));
    backend->SetInputStats(policy.input);
  }

  StackShape stack;
  Head head;
  ThreadPool pool{1};
  std::unique_ptr<Backend> backend;  // This or the next.
  std::optional<Policy> linear;
  std::optional<Network> noisy_network;
};

QFunction::QFunction(const Policy& policy, const std::string& simd, bool keep_noise)
    : QFunction(std::make_shared<Model>(policy, simd, keep_noise)) {}

QFunction::QFunction(std::shared_ptr<const Model> model)
    : model_(std::move(model)), pass_(model_->linear ? nullptr : model_->backend->NewPass(1)) {}

const StackShape& QFunction::stack() const { return model_->stack; }

int QFunction::Greedy(std::span<const uint8_t> state, const uint8_t* mask) {
  return ChooseBestAction(Outputs(state).data(), state, mask);
}

bool QFunction::has_noise() const { return model_->noisy_network.has_value(); }

int QFunction::ChooseNoisyAction(std::span<const uint8_t> state, const Random& random) {
  const PlainFrames frames(state, stack().frame);
  pass_->Load(frames.All());
  ForwardWithNoise(*pass_, model_->noisy_network.value().DrawNoise(random));
  return ChooseBestAction(pass_->Outputs(Array::kOnline).data(), state, nullptr);
}

int QFunction::ChooseBestAction(const float* outputs, std::span<const uint8_t> state,
                                const uint8_t* mask) const {
  const uint8_t* own_mask = stack().frame.Mask(state.last(stack().frame.bytes()).data());
  return QRow(model_->head, outputs, own_mask != nullptr ? own_mask : mask).Greedy();
}

std::vector<float> QFunction::Activations(std::span<const uint8_t> states, int layer) {
  if (model_->linear) throw InputError("a linear policy has no hidden layers");
  Outputs(states);
  return pass_->Activations(layer);
}

std::vector<float> QFunction::QValues(std::span<const uint8_t> states) {
  constexpr size_t kStatesPerPass = 64;  // Bounds the working memory.
  std::vector<float> q;
  while (!states.empty()) {
    const size_t bytes = std::min(states.size(), kStatesPerPass * stack().bytes());
    const std::vector<float> part = QValuesOf(model_->head, Outputs(states.first(bytes)));
    q.append_range(part);
    states = states.subspan(bytes);
  }
  return q;
}

std::span<const float> QFunction::Outputs(std::span<const uint8_t> states) {
  if (states.empty() || states.size() % stack().bytes() != 0) {
    throw InputError("a state is {} frames of {} bytes", stack().frames, stack().frame.bytes());
  }
  if (const std::optional<Policy>& policy = model_->linear) {
    const FeatureSet set = policy->settings.linear_features;
    linear_outputs_.clear();
    for (; !states.empty(); states = states.subspan(stack().bytes())) {
      const ActiveFeatures active =
          FindFeatures(set, policy->frame, states, policy->input.background);
      for (int action = 0; action < model_->head.actions; ++action) {
        linear_outputs_.push_back(LinearValue(set, policy->parameters, action, active));
      }
    }
    return linear_outputs_;
  }
  const PlainFrames frames(states, stack().frame);
  pass_->Load(frames.All());
  pass_->Forward(Array::kOnline);
  return pass_->Outputs(Array::kOnline);
}

}  // namespace dqn
