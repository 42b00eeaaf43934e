#include "dqn/model/network.h"

#include <algorithm>
#include <cmath>

#include "dqn/base/error.h"

namespace dqn {
namespace {

void CheckCombination(const NetworkOptions& options) {
  const size_t convolutions = options.conv_filters.size();
  if (convolutions > 0 && (options.conv_kernels.size() != convolutions ||
                           options.conv_strides.size() != convolutions)) {
    throw InputError(
        "conv_filters, conv_kernels and conv_strides must be equally long, not {}, {} and {}",
        convolutions, options.conv_kernels.size(), options.conv_strides.size());
  }
  if (options.dueling_streams && (!options.dueling || options.hidden.empty())) {
    throw InputError("dueling_streams needs dueling, and a hidden layer to split");
  }
  const Readout& readout = options.readout;
  if (options.shared_bias && (options.dueling || options.noisy || readout.atoms > 1)) {
    throw InputError(
        "shared_bias needs a plain head, with one output for each action: "
        "set it to false to use dueling, noisy or a distributional loss");
  }
  if (readout.kind == Readout::Kind::kSoftmax &&
      !(readout.atoms > 1 && readout.min < readout.max)) {
    throw InputError("the loss's min ({}) must be below its max ({})", readout.min, readout.max);
  }
}

// As in TensorFlow: the least that gives size / stride outputs, rounded up.
int SamePadding(int size, int kernel, int stride) {
  return std::max((size - 1) / stride * stride + kernel - size, 0);
}

// Initial weights are uniform within this of 0.
double InitialBound(WeightInit kind, double fan_in, double fan_out) {
  if (kind == WeightInit::kTorch) return 1 / std::sqrt(fan_in);
  return std::sqrt(6 / (kind == WeightInit::kXavier ? fan_in + fan_out : fan_in));
}

// sign(x) sqrt|x| of standard normal numbers, which come in pairs from Marsaglia's polar method.
std::vector<float> NoiseFactors(size_t count, Random& random) {
  std::vector<float> factors;
  while (factors.size() < count) {
    const auto u = static_cast<float>(2 * random.Fraction() - 1);
    const auto v = static_cast<float>(2 * random.Fraction() - 1);
    const float square = u * u + v * v;
    if (square >= 1 || square < 1e-30f) continue;
    const float scale = std::sqrt(std::fabs(2 * Log(square)) / square);
    for (const float x : {u, v}) {
      factors.push_back(std::copysign(std::sqrt(std::fabs(x * scale)), x));
    }
  }
  factors.resize(count);
  return factors;
}

}  // namespace

void NetworkOptions::Describe(Options& options) {
  options.Section("Network");
  options.Add("stack_frames", stack_frames, {1, 32}, "Frames in a state.");
  options.AddChoice("stack_padding", stack_padding, {"zeros", "repeat"},
                    "What stands in for frames before an episode's first: black, or that frame.");
  options.SetCondition(1, {"stack_frames", "above 1", [this] { return stack_frames > 1; }});
  options.Add("subtract_background", subtract_background,
              "Subtract each pixel's most frequent value in the warm-up, and double the rest.");
  options.Add(
      "pixel_max", pixel_max, {1, 255},
      "Pixel value that the network reads as 1. Lower it for images of small integer codes.");
  options.Add("conv_filters", conv_filters, {1, 1024},
              "Output channels of each convolution, or none.");
  options.Add("conv_kernels", conv_kernels, {1, 256}, "Kernel size of each convolution.");
  options.Add("conv_strides", conv_strides, {1, 256}, "Stride of each convolution.");
  options.AddChoice("conv_padding", conv_padding, {"valid", "same"},
                    "No padding, or TensorFlow's.");
  options.Add("conv_gradient_scale", conv_gradient_scale, {0, 100},
              "Multiplies the gradient that enters the last convolution.");
  options.SetCondition(4, {"conv_filters", "not empty", [this] { return !conv_filters.empty(); }});
  options.Add("hidden", hidden, {1, 16384}, "Units in each dense layer before the head, or none.");
  options.Add("dueling", dueling, "Output a state value and advantages, and add them up to Q.");
  options.Add("dueling_streams", dueling_streams,
              "Give each of the two a last hidden layer of its own.");
  options.Add("shared_bias", shared_bias, "One output bias for all actions.");
  options.Add("noisy", noisy, "Learn noise on the dense layers' weights.");
  options.Add("noisy_sigma", noisy_sigma, {0, 100},
              "The noise starts at this over the root of the fan-in.");
  options.Add("noisy_evaluation", noisy_evaluation,
              "Evaluate the policy with its weight noise, and not with the mean weights.");
  options.SetCondition(2, {"noisy", "true", [this] { return noisy; }});
  options.AddChoice("weight_init", weight_init, {"torch", "xavier", "he"},
                    "Uniform within 1 over the root of the fan-in; or at Glorot's or He's scale, "
                    "with biases of 0.");
}

Network::Network(const NetworkOptions& chosen, FrameShape frame, int actions)
    : options(chosen),
      stack{frame, options.stack_frames, options.stack_padding},
      pixel_scale((options.subtract_background ? 2.0f : 1.0f) / options.pixel_max),
      head{actions, options.dueling, options.readout} {
  CheckCombination(options);
  Extent input{frame.height, frame.width};
  int channels = stack.frames * frame.planes;
  const auto add = [&](std::string name, bool dense, Extent kernel, int stride, int outputs) {
    Extent padding;
    if (!dense && options.conv_padding == ConvPadding::kSame) {
      padding = {SamePadding(input.height, kernel.height, stride),
                 SamePadding(input.width, kernel.width, stride)};
    }
    input = {input.height + padding.height, input.width + padding.width};
    if (kernel.height > input.height || kernel.width > input.width) {
      throw InputError("conv_kernels: {}'s {}x{} kernel is larger than its {}x{} input", name,
                       kernel.height, kernel.width, input.height, input.width);
    }
    const size_t first_weight = layers.empty() ? 0 : layers.back().end();
    layers.push_back(
        {std::move(name), dense, input, kernel, stride, channels, outputs, first_weight, padding});
    if (layers.size() == first_dense_layer() + 1) {
      layers.back().features = stack.frames * frame.features;
    }
    input = layers.back().output();
    channels = outputs;
  };
  for (size_t i = 0; i < first_dense_layer(); ++i) {
    add(fmt::format("conv{}", i + 1), false, {options.conv_kernels[i], options.conv_kernels[i]},
        options.conv_strides[i], options.conv_filters[i]);
  }
  for (size_t i = 0; i < options.hidden.size(); ++i) {
    const int streams = options.dueling_streams && i + 1 == options.hidden.size() ? 2 : 1;
    add(i == 0 ? "fc" : fmt::format("fc{}", i + 1), true, input, 1, streams * options.hidden[i]);
  }
  add("head", true, input, 1, head.outputs());
  layers.back().shared_bias = options.shared_bias;
  layers.back().second_stream = options.dueling_streams ? head.action_outputs() : 0;
  layers[first_dense_layer()].input_gradient_scale = options.conv_gradient_scale;
  if (parameter_count() > kMaxParameters) {
    throw InputError("the network has {} parameters; the limit is {}", parameter_count(),
                     kMaxParameters);
  }
}

void Network::RequireCount(const Parameters& values) const {
  if (values.size() == parameter_count()) return;
  throw InputError("the network has {} parameters, not {}", parameter_count(), values.size());
}

void Network::ScaleOutputs(Parameters& parameters, float factor) const {
  for (size_t i = layers.back().first_weight; i < layers.back().end(); ++i) {
    parameters[i] *= factor;
    if (options.noisy) parameters[i + sigma_offset()] *= factor;
  }
}

Parameters Network::InitialParameters(uint64_t seed) const {
  Parameters parameters(parameter_count());
  Random random(seed, Purpose::kInitialWeights);
  for (size_t l = 0; l < layers.size(); ++l) {
    const Layer& layer = layers[l];
    const double fan_in = static_cast<double>(layer.fan_in()) / (layer.second_stream == 0 ? 1 : 2);
    const double fan_out = layer.out_channels * (layer.dense ? 1 : layer.kernel.area());
    const auto draw = [&](size_t index, double bound) {
      parameters[index] = static_cast<float>((2 * random.Fraction() - 1) * bound);
      if (l < first_noisy_layer()) return;
      parameters[index + sigma_offset()] =
          static_cast<float>(options.noisy_sigma / std::sqrt(fan_in));
    };
    const double bound = InitialBound(options.weight_init, fan_in, fan_out);
    for (int out = 0; out < layer.out_channels; ++out) {
      for (size_t in = 0; in < layer.fan_in(); ++in) {
        if (layer.Connects(in, out)) draw(layer.first_weight + out * layer.fan_in() + in, bound);
      }
    }
    for (size_t i = layer.first_bias(); i < layer.end(); ++i) {
      draw(i, options.weight_init == WeightInit::kTorch ? bound : 0);
      if (layer.shared_bias) parameters[i] = parameters[layer.first_bias()];
    }
  }
  return parameters;
}

Noise Network::DrawNoise(Random random) const {
  Noise noise(layers.size());
  for (size_t l = first_noisy_layer(); l < layers.size(); ++l) {
    noise[l].inputs = NoiseFactors(layers[l].fan_in(), random);
    noise[l].outputs = NoiseFactors(layers[l].out_channels, random);
  }
  return noise;
}

}  // namespace dqn
