#include "dqn/cuda/cuda_pass.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "dqn/base/error.h"

namespace dqn::cuda {
namespace {

constexpr int kPartFloats = 1 << 21;

// A small result leaves most of a GPU idle, so a deep product is cut into this many parts. cuBLAS
// would cut it too, but into too few.
int PartsFor(const Product& product) {
  constexpr int kLeastDepth = 32;
  const int64_t size = int64_t{product.rows} * product.columns;
  const int most = size <= kPartFloats / 32 ? 64 : size <= kPartFloats / 8 ? 8 : 1;
  if (most == 1) return 1;
  int parts = std::min({most, product.depth / kLeastDepth, static_cast<int>(kPartFloats / size)});
  // A part of a row must start on a whole Word.
  const int step = product.left.transposed ? 1 : 4;
  while (parts > 1 && product.depth % (parts * step) != 0) --parts;
  return parts < 4 ? 1 : parts;
}

template <template <int> class Body>
void LaunchInRuns(Device& device, int floats, const LayerShape& layer, auto... rest) {
  layer.reads_in_fours() ? device.Launch(floats / 4, Body<4>{layer, rest...})
                         : device.Launch(floats, Body<1>{layer, rest...});
}

}  // namespace

CudaPass::CudaPass(Context& context, int usual_states)
    : context_(context), device_(*context.device), layout_(context.layout), id_(++context.passes) {
  for (Memory<float>& pieces : pieces_) pieces = {device_, kPartFloats};
  Reserve(usual_states);
}

CudaPass::~CudaPass() {
  if (context_.learning_pass == this) context_.learning_pass = nullptr;
}

void CudaPass::Reserve(int states) {
  const std::lock_guard lock(context_.mutex);
  device_.ForgetGraphs();  // They hold addresses.
  const auto floats = [&](size_t per_state) {
    if (per_state * states <= std::numeric_limits<int>::max()) return per_state * states;
    throw InputError("a batch of {} is too large for this network on a GPU", states);
  };
  const StackShape& stack = layout_.network.stack;
  capacity_ = 0;
  floats(stack.bytes());
  layers_.clear();
  size_t largest = 0;
  for (const LayerShape& layer : layout_.layers) {
    const size_t unfolded = floats(size_t{1} * layer.out_area() * layer.columns);
    const size_t outputs = floats(size_t{1} * layer.out_area() * layer.out_channels);
    if (!layers_.empty()) largest = std::max(largest, unfolded);
    layers_.push_back(
        {{device_, unfolded},
         {device_, outputs},
         {device_, outputs},
         Memory<float>(device_, layout_.noisy(layers_.size()) ? layer.weights() : 0)});
  }
  d_unfolded_ = {device_, largest};
  for (Mirrored<float>& outputs : outputs_) {
    outputs = {device_, floats(layout_.network.head.outputs())};
  }
  scores_ = {device_, floats(1)};
  capacity_ = states;
  arguments_.assign(ArgumentsIn(nullptr).words, {});
  for (Inbox& inbox : inboxes_) {
    inbox = {{device_, arguments_.size()},
             {device_, floats(stack.frames) * context_.frames.frame_words()}};
  }
}

CudaPass::Arguments CudaPass::ArgumentsIn(Word* block) const {
  Arguments arguments{};
  const auto place = [&]<class T>(T*& part, size_t count) {
    if (block != nullptr) part = reinterpret_cast<T*>(block + arguments.words);
    arguments.words += WordsFor(count * sizeof(T));
  };
  place(arguments.objective, 1);
  place(arguments.order, 1);
  place(arguments.frames, size_t{1} * capacity_ * layout_.network.stack.frames);
  place(arguments.transitions, capacity_);
  place(arguments.noise, size_t{2} * layout_.noise_size);
  return arguments;
}

void CudaPass::Load(const Stacks& stacks) {
  inbox_ ^= std::exchange(in_flight_, false) ? 1 : 0;
  unsent_ = stacks;
  steps_ = kInputs;
  next_ = nullptr;
  states_ = static_cast<int>(stacks.frames.size()) / layout_.network.stack.frames;
  if (states_ > capacity_) Reserve(std::max(states_, 2 * capacity_));
  // Recording a graph takes milliseconds, and the actor's batches come in every size.
  padded_states_ = states_ <= 8 ? states_ : std::min((states_ + 15) / 16 * 16, capacity_);
  unsent_.frames.resize(size_t{1} * padded_states_ * layout_.network.stack.frames, kBlackFrame);
}

void CudaPass::Forward(Array weights) { steps_ += weights == Array::kOnline ? kOnline : kTarget; }

void CudaPass::RunLoss(const Objective& objective, std::span<const Transition> transitions,
                       Pass& next, Array target) {
  const Arguments arguments = on_host();
  std::construct_at(arguments.objective, objective);
  std::ranges::copy(transitions, arguments.transitions);
  next_ = &static_cast<CudaPass&>(next);
  steps_ += target == Array::kTarget ? kLoss : kLossWithoutTarget;
}

void CudaPass::Backward() {
  steps_ += kBackward;
  context_.learning_pass = this;
}

std::span<const float> CudaPass::Outputs(Array weights) {
  const Mirrored<float>& outputs = outputs_.at(static_cast<size_t>(weights));
  const size_t count = layout_.network.head.outputs();
  const std::lock_guard lock(context_.mutex);
  Launch(weights == Array::kOnline ? "online" : "target",
         [&] { outputs.Fetch(device_, count * padded_states_); });
  context_.Finish();
  return {outputs.host.data(), count * states_};
}

std::vector<float> CudaPass::Activations(int layer) {
  Flush();
  const LayerShape& shape = layout_.layers.at(layer);
  const std::lock_guard lock(context_.mutex);
  std::vector<float> values = context_.Download(
      layers_[layer].outputs.data(), size_t{1} * states_ * shape.out_area() * shape.out_channels);
  for (float& value : values) value = std::max(value, 0.0f);
  return values;
}

void CudaPass::SetOutputGradient(std::span<const float> d_outputs) {
  Flush();
  const std::lock_guard lock(context_.mutex);
  context_.Upload(layers_.back().d_outputs.data(), d_outputs);
}

void CudaPass::FinishUpdate(const Update& update, const std::string& key,
                            const std::function<void(const UpdateOrder*)>& queue) {
  const std::lock_guard lock(context_.mutex);
  if (context_.outbox.full()) context_.Finish();
  const UpdateOrder order{update, context_.outbox.Take<SampleResult>(states_),
                          context_.outbox.Take<float>(1)};
  std::construct_at(on_host().order, order);
  CudaPass* next = next_;
  Launch(key + std::to_string(states_), [&] { queue(on_device().order); });
  in_flight_ = true;
  if (next != nullptr) next->in_flight_ = true;
  context_.awaited.push_back({{order.samples, static_cast<size_t>(states_)}, order.gradient_norm});
}

void CudaPass::Flush() {
  if (steps_.empty()) return;
  const std::lock_guard lock(context_.mutex);
  Launch("", [] {});
  context_.Finish();
}

// Queues what was noted and then what `queue` queues, for which `key` stands.
void CudaPass::Launch(const std::string& key, const std::function<void()>& queue) {
  if (in_flight_) device_.Wait();  // No Load has come since, to change the inbox.
  CudaPass* other = next_ != this ? next_ : nullptr;
  const std::string graph = Stage() + (other != nullptr ? other->Stage() : "") + key;
  context_.outbox.Send();
  device_.RunGraph(graph, [&] {
    QueueInputs();
    if (other != nullptr) other->QueueInputs();
    if (other != nullptr) device_.Beside([&] { other->QueueSteps(); });
    QueueSteps();
    queue();
  });
  steps_.clear();
  next_ = nullptr;
  if (other != nullptr) other->steps_.clear();
}

// Posts new frames and the arguments. Returns this pass's part of the graph's key.
std::string CudaPass::Stage() {
  const Arguments arguments = on_host();
  const Inbox& inbox = inboxes_[inbox_];
  context_.frames.Bring(unsent_, inbox.loose_frames.data(), context_.outbox, arguments.frames);
  unsent_.frames.clear();
  std::ranges::copy(context_.noise[1], std::ranges::copy(context_.noise[0], arguments.noise).out);
  const size_t bytes = std::span(arguments_).size_bytes();
  std::memcpy(context_.outbox.Post(inbox.arguments.data(), bytes).data(), arguments_.data(), bytes);
  const bool only_forward =
      steps_.find_first_of({kLoss, kLossWithoutTarget, kBackward}) == std::string::npos;
  return fmt::format("{} {} {} {};", id_, inbox_, only_forward ? padded_states_ : states_, steps_);
}

States CudaPass::StatesOnDevice() const {
  return {
      on_device().frames,           layout_.network.stack,      layout_.network.stack.frame.planes,
      layout_.network.pixel_scale,  context_.background.data(), context_.feature_mean.data(),
      context_.feature_scale.data()};
}

const float* CudaPass::WeightsOf(size_t layer, Array weights) const {
  return layout_.noisy(layer) ? layers_[layer].noisy_weights.data()
                              : context_.array(weights) + layout_.layers[layer].first_weight;
}

const float* CudaPass::NoiseOf(size_t layer, Array weights) const {
  return on_device().noise + static_cast<size_t>(weights) * layout_.noise_size +
         layout_.layers[layer].first_noise;
}

void CudaPass::QueueProduct(Product product, const Memory<float>& pieces) {
  product.parts = PartsFor(product);
  if (product.parts == 1) return device_.Multiply(product);
  float* result = std::exchange(product.result, pieces.data());
  device_.Multiply(product);
  const int size = product.rows * product.columns;
  device_.Launch(size, SumParts{pieces.data(), size, product.parts, result});
}

void CudaPass::QueueUnfold(size_t l) {
  const LayerShape& layer = layout_.layers[l];
  const float* below = l == 0 ? nullptr : layers_[l - 1].outputs.data();
  LaunchInRuns<Unfold>(device_, padded_states_ * layer.out_area() * layer.columns, layer,
                       StatesOnDevice(), below, layers_[l].unfolded.data());
}

// It serves all of the pass's Forwards. It comes before any product, since a product that starts
// beside such a wide kernel is crowded onto a few processors.
void CudaPass::QueueInputs() {
  if (steps_.starts_with(kInputs)) QueueUnfold(0);
}

void CudaPass::QueueSteps() {
  for (const char step : steps_) {
    if (step == kOnline || step == kTarget) {
      QueueForward(step == kOnline ? Array::kOnline : Array::kTarget);
    } else if (step == kBackward) {
      QueueBackward();
    } else if (step != kInputs) {
      QueueLoss(step == kLoss ? Array::kTarget : Array::kOnline);
    }
  }
}

void CudaPass::QueueForward(Array weights) {
  for (size_t l = 0; l < layers_.size(); ++l) {
    const LayerShape& layer = layout_.layers[l];
    const LayerMemory& memory = layers_[l];
    if (layout_.noisy(l)) {
      const float* mu = context_.array(weights) + layer.first_weight;
      device_.Launch(layer.weights(),
                     AddNoise{layer.columns, NoiseOf(l, weights), mu, mu + layout_.sigma_offset,
                              memory.noisy_weights.data()});
    }
    const Memory<float>& outputs =
        l + 1 < layers_.size() ? memory.outputs : outputs_[static_cast<size_t>(weights)].gpu;
    if (l > 0) QueueUnfold(l);
    QueueProduct({{memory.unfolded.data()},
                  {WeightsOf(l, weights), true},
                  outputs.data(),
                  padded_states_ * layer.out_area(),
                  layer.out_channels,
                  layer.columns},
                 pieces_[0]);
  }
}

void CudaPass::QueueLoss(Array target) {
  device_.Join();
  const Arguments arguments = on_device();
  const auto frozen = static_cast<size_t>(target);
  const SampleOutputs first{outputs_[0].gpu.data(), outputs_[frozen].gpu.data(),
                            next_->outputs_[0].gpu.data(), next_->outputs_[frozen].gpu.data()};
  device_.Launch(
      states_, ScoreSamples{layout_.network.head, arguments.objective, arguments.transitions, first,
                            StatesOnDevice(), next_->StatesOnDevice(), scores_.data(),
                            layers_.back().d_outputs.data()});
}

void CudaPass::QueueBackward() {
  for (size_t l = layers_.size(); --l > 0;) {
    device_.Beside([&] { QueueWeightGradient(l); });
    QueueInputGradient(l);
  }
  QueueWeightGradient(0);
  device_.Join();
}

void CudaPass::QueueInputGradient(size_t l) {
  constexpr int kFewOutputs = 32;
  const LayerShape& layer = layout_.layers[l];
  const Layer& plain = layout_.network.layers[l];
  const LayerMemory& below = layers_[l - 1];
  const float* d_outputs = layers_[l].d_outputs.data();
  const float* weights = WeightsOf(l, Array::kOnline);
  const int inputs = states_ * layer.height * layer.width * layer.channels;
  if (plain.dense && layer.out_channels <= kFewOutputs) {
    return device_.Launch(inputs,
                          ThroughFewOutputs{layer, plain.input_gradient_scale, below.outputs.data(),
                                            d_outputs, weights, below.d_outputs.data()});
  }
  QueueProduct({{d_outputs},
                {weights},
                d_unfolded_.data(),
                states_ * layer.out_area(),
                layer.columns,
                layer.out_channels},
               pieces_[0]);
  LaunchInRuns<Fold>(device_, inputs, layer, plain.input_gradient_scale, below.outputs.data(),
                     d_unfolded_.data(), below.d_outputs.data());
}

void CudaPass::QueueWeightGradient(size_t l) {
  const LayerShape& layer = layout_.layers[l];
  const Layer& plain = layout_.network.layers[l];
  float* gradient = context_.array(Array::kGradient) + layer.first_weight;
  QueueProduct({{layers_[l].d_outputs.data(), true},
                {layers_[l].unfolded.data()},
                gradient,
                layer.out_channels,
                layer.columns,
                states_ * layer.out_area()},
               pieces_[l == 0 ? 0 : 1]);
  if (plain.second_stream != 0) {
    device_.Launch(layer.weights(), SeparateStreams{layer, plain.second_stream, gradient});
  }
  if (plain.shared_bias) device_.Launch(1, ShareBias{layer, gradient});
  if (layout_.noisy(l)) {
    device_.Launch(layer.weights(), AddNoise{layer.columns, NoiseOf(l, Array::kOnline), nullptr,
                                             gradient, gradient + layout_.sigma_offset});
  }
}

}  // namespace dqn::cuda
