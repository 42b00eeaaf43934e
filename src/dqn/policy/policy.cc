#include "dqn/policy/policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "dqn/base/error.h"
#include "dqn/base/file.h"
#include "dqn/base/hash.h"
#include "dqn/base/settings_file.h"

namespace dqn {
namespace {

constexpr char kFormat[] = "dqn-policy";
constexpr int kFormatVersion = 3;
constexpr int kOldestFormatVersion = 2;  // It lacks some settings, whose defaults then hold.
constexpr char kBackground[] = "input.background";  // Sorts after the floats, which stay aligned.
constexpr char kFeatureMean[] = "features.mean";
constexpr char kFeatureScale[] = "features.scale";

// The metadata's numbers, parsed and checked like options.
Options Facts(Policy& policy) {
  Options facts;
  facts.Add("frame_height", policy.frame.height, {0, 256}, "");
  facts.Add("frame_width", policy.frame.width, {0, 256}, "");
  facts.Add("frame_planes", policy.frame.planes, {1, Spaces::kMaxPlanes}, "");
  facts.Add("frame_features", policy.frame.features, {0, Spaces::kMaxFeatures}, "");
  facts.Add("frame_mask_bytes", policy.frame.mask_bytes, {0, Spaces::kMaxActions}, "");
  facts.Add("steps", policy.steps, {0, kInfinity}, "");
  facts.Add("pretraining_steps", policy.pretraining_steps, {0, 1e18}, "");
  return facts;
}

size_t ItemCount(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

template <class Item>
Tensor TensorOf(const Item* items, const std::vector<int64_t>& shape) {
  return {sizeof(Item) == 1 ? "U8" : "F32",
          shape,
          {reinterpret_cast<const char*>(items), ItemCount(shape) * sizeof(Item)}};
}

std::vector<int64_t> BackgroundShape(FrameShape frame) {
  if (frame.planes == 1) return {frame.height, frame.width};
  return {frame.planes, frame.height, frame.width};
}

// Covers what the file says, not how it is laid out, so other tools may rewrite it.
std::string Checksum(const TensorFile& file) {
  uint64_t hash = 0;
  for (const auto& [key, value] : file.metadata) {
    if (key != "checksum") hash = Hash(value, Hash(key, hash));
  }
  for (const auto& [name, tensor] : file.tensors) hash = Hash(tensor.bytes, Hash(name, hash));
  return HashText(hash);
}

// Puts a tensor's items at the end of `items`.
template <class Item>
void Append(const TensorFile& file, const std::string& name, const std::vector<int64_t>& shape,
            std::vector<Item>& items) {
  const char* dtype = sizeof(Item) == 1 ? "U8" : "F32";
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end() || found->second.dtype != dtype || found->second.shape != shape ||
      found->second.bytes.size() != ItemCount(shape) * sizeof(Item)) {
    throw InputError("it lacks the {} tensor {} of shape [{}]", dtype, name,
                     fmt::join(shape, ", "));
  }
  const size_t first = items.size();
  items.resize(first + ItemCount(shape));
  std::ranges::copy(found->second.bytes, reinterpret_cast<char*>(items.data() + first));
  if (!std::all_of(items.begin() + first, items.end(), [](Item x) { return std::isfinite(x); })) {
    throw InputError("some of {} is not finite", name);
  }
}

void CheckShapes(const Policy& policy) {
  const FrameShape frame = policy.frame;
  const int actions = policy.spaces.action.combinations();
  if (std::ssize(policy.actions) != actions || frame.mask_offset() == 0 ||
      (frame.height == 0) != (frame.width == 0) ||
      frame.mask_bytes != (policy.spaces.masked ? actions : 0) ||
      (policy.linear() && frame.bytes() != frame.plane_bytes())) {
    throw InputError("its frames, actions and spaces contradict each other");
  }
}

}  // namespace

void ForEachTensor(const Policy& policy, const TensorVisitor& visit) {
  if (policy.linear()) {
    const auto features = static_cast<int64_t>(FeatureCount(policy.settings.linear_features));
    return visit("head.weight", {std::ssize(policy.actions), features}, 0);
  }
  const Network network = policy.network();
  const auto visit_layer = [&](const Layer& layer, const char* suffix, size_t offset) {
    std::vector<int64_t> shape = {layer.out_channels, static_cast<int64_t>(layer.fan_in())};
    if (!layer.dense) {
      shape = {layer.out_channels, layer.in_channels, layer.kernel.height, layer.kernel.width};
    }
    visit(layer.name + ".weight" + suffix, shape, offset + layer.first_weight);
    visit(layer.name + ".bias" + suffix, {layer.out_channels}, offset + layer.first_bias());
  };
  for (const Layer& layer : network.layers) visit_layer(layer, "", 0);
  for (const Layer& layer : std::span(network.layers).subspan(network.first_noisy_layer())) {
    visit_layer(layer, "_sigma", network.sigma_offset());
  }
}

Policy Policy::For(const PolicySettings& settings, const EnvSpec& spec) {
  Policy policy{
      .settings = settings, .frame = spec.frame, .actions = spec.actions, .spaces = spec.spaces};
  policy.settings.env.env = spec.name;  // A ROM's path would mean nothing on another machine.
  policy.settings.env.env_processes = false;
  return policy;
}

void PolicySettings::Describe(Options& options) {
  env.Describe(options);
  network.Describe(options);
  network.readout.Describe(options);
  options.AddChoice("linear_features", linear_features, {"basic", "bass", "none"}, "");
  options.Section("Evaluation");
  options.Add("eval_protocol", eval_protocol, "The protocol to use unless another is asked for.");
}

std::string Policy::WeightsHash() const { return HashText(Hash(parameters)); }

void Policy::RequireFit(const EnvSpec& spec) const {
  if (spec.frame != frame) {
    const auto words = [](FrameShape shape) {
      return fmt::format("{}x{}x{} pixels, {} features and {} action mask", shape.planes,
                         shape.height, shape.width, shape.features,
                         shape.mask_bytes > 0 ? "an" : "no");
    };
    throw InputError("the policy needs frames of {}, and {} gives {}", words(frame), spec.name,
                     words(spec.frame));
  }
  if (!std::ranges::equal(spec.spaces.observation, spaces.observation, {}, &Field::path,
                          &Field::path)) {
    throw InputError("the policy's observations have other keys than those of {}", spec.name);
  }
  if (spec.actions != actions) {
    throw InputError("the policy's actions are {}, and those of {} are {}", fmt::join(actions, " "),
                     spec.name, fmt::join(spec.actions, " "));
  }
}

std::string SerializePolicy(const Policy& policy) {
  Policy header{policy.settings, policy.frame, {}, policy.steps};
  header.pretraining_steps = policy.pretraining_steps;
  TensorFile file{Facts(header).Values(), {}};
  file.metadata["format"] = kFormat;
  file.metadata["format_version"] = std::to_string(kFormatVersion);
  file.metadata["settings"] = OptionsOf(header.settings).ToToml();
  file.metadata["actions"] = fmt::to_string(fmt::join(policy.actions, " "));
  file.metadata["spaces"] = policy.spaces.ToJson();
  ForEachTensor(policy, [&](const auto& name, const auto& shape, size_t first) {
    file.tensors[name] = TensorOf(&policy.parameters[first], shape);
  });
  const InputStats& input = policy.input;
  if (!input.background.empty()) {
    file.tensors[kBackground] = TensorOf(input.background.data(), BackgroundShape(policy.frame));
  }
  if (policy.frame.features > 0) {
    file.tensors[kFeatureMean] = TensorOf(input.feature_mean.data(), {policy.frame.features});
    file.tensors[kFeatureScale] = TensorOf(input.feature_scale.data(), {policy.frame.features});
  }
  file.metadata["checksum"] = Checksum(file);
  return SerializeTensors(file);
}

Policy ParsePolicy(std::string_view bytes) {
  const TensorFile file = ParseTensors(bytes);
  Settings metadata = file.metadata;
  if (metadata["format"] != kFormat) throw InputError("it is not a dqn policy");
  RequireVersion("it", metadata["format_version"], kOldestFormatVersion, kFormatVersion);
  if (metadata["checksum"] != Checksum(file)) {
    throw InputError("it is damaged: its checksum is wrong");
  }
  return PolicyFrom(file);
}

Policy PolicyFrom(const TensorFile& file) {
  Settings metadata = file.metadata;
  metadata.emplace("pretraining_steps", "0");  // Version 2 lacks it.
  Policy policy;
  const Options facts = Facts(policy);
  for (const Option& fact : facts.all()) fact.parse(metadata[fact.name]);
  OptionsOf(policy.settings).Apply(ParseSettings(metadata["settings"], "its settings").settings);
  policy.settings.env.env = MigrateEnvId(policy.settings.env.env);
  std::istringstream actions(metadata["actions"]);
  for (std::string action; actions >> action;) policy.actions.push_back(action);
  policy.spaces = Spaces::FromJson(metadata["spaces"]);
  CheckShapes(policy);

  ForEachTensor(policy, [&](const auto& name, const auto& shape, size_t /*first*/) {
    Append(file, name, shape, policy.parameters);
  });
  if (file.tensors.contains(kBackground)) {
    Append(file, kBackground, BackgroundShape(policy.frame), policy.input.background);
  }
  if (policy.frame.features > 0) {
    Append(file, kFeatureMean, {policy.frame.features}, policy.input.feature_mean);
    Append(file, kFeatureScale, {policy.frame.features}, policy.input.feature_scale);
  }
  return policy;
}

std::string MigrateEnvId(const std::string& env) {
  constexpr std::string_view kAleModule = "ale_py:";
  return env.starts_with(kAleModule) ? "ale_py.env:" + env.substr(kAleModule.size()) : env;
}

void SavePolicy(const Policy& policy, const std::filesystem::path& path) {
  WriteFile(path, SerializePolicy(policy));
}

Policy LoadPolicy(const std::filesystem::path& path) {
  const std::string bytes = ReadFile(path, kMaxPolicyBytes);
  try {
    return ParsePolicy(bytes);
  } catch (const InputError& error) {
    throw InputError("cannot load the policy {}: {}", path.string(), error.what());
  }
}

}  // namespace dqn
