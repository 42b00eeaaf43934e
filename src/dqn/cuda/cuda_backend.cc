#include "dqn/cuda/cuda_backend.h"

#include <utility>

#include "dqn/cuda/cuda_pass.h"

namespace dqn::cuda {

Context::Context(const Network& network, std::unique_ptr<Device> opened)
    : device(std::move(opened)),
      layout(network),
      outbox(*device),
      frames(*device, network.stack.frame.bytes()),
      background(*device, network.stack.frame.pixel_bytes()),
      feature_mean(*device, network.stack.frame.features),
      feature_scale(*device, network.stack.frame.features) {
  const std::vector<float> zeros(layout.size);
  for (Memory<float>& values : arrays) {
    values = {*device, zeros.size()};
    Upload<float>(values.data(), zeros);
  }
  noise.fill(std::vector<float>(layout.noise_size));
}

std::vector<float> Context::Download(const float* from, size_t count) const {
  std::vector<float> values(count);
  device->Copy(values.data(), from, count * sizeof(float));
  device->Wait();
  return values;
}

void Context::Finish() {
  device->Wait();
  for (const auto& [samples, gradient_norm] : std::exchange(awaited, {})) {
    results.push_back({{samples.begin(), samples.end()}, *gradient_norm});
  }
  outbox.Recycle();
}

CudaBackend::CudaBackend(const Network& network, std::unique_ptr<Device> device)
    : context_(network, std::move(device)), gradient_squares_(*context_.device, 1) {
  SetInputStats(InputStats::Neutral(network.stack.frame));
}

std::unique_ptr<Pass> CudaBackend::NewPass(int usual_states) {
  return std::make_unique<CudaPass>(context_, usual_states);
}

void CudaBackend::SetInputStats(const InputStats& stats) {
  const std::lock_guard lock(context_.mutex);
  std::vector<uint8_t> background = stats.background;
  background.resize(context_.layout.network.stack.frame.pixel_bytes());
  context_.Upload<uint8_t>(context_.background.data(), background);
  context_.Upload<float>(context_.feature_mean.data(), stats.feature_mean);
  context_.Upload<float>(context_.feature_scale.data(), stats.feature_scale);
}

void CudaBackend::KeepFrames(const FrameSource& source) {
  const std::lock_guard lock(context_.mutex);
  context_.frames.Keep(source);
}

void CudaBackend::Apply(const Update& update, const Noise& next_noise) {
  Device& device = *context_.device;
  CudaPass& pass = *context_.learning_pass;
  const bool limited = update.max_grad_norm > 0;
  pass.FinishUpdate(update, limited ? "limited" : "unlimited", [&](const UpdateOrder* order) {
    const auto sum_squares = [&] {
      device.SumSquares(context_.array(Array::kGradient), context_.layout.size,
                        gradient_squares_.data());
    };
    if (limited) sum_squares();
    device.Beside([&] {
      if (!limited) sum_squares();
      device.Launch(pass.states(), Report{order, pass.scores(), Norm()});
    });
    const auto fours = [&](Array array) {
      return reinterpret_cast<Floats<4>*>(context_.array(array));
    };
    device.Launch(context_.layout.size / 4,
                  Optimize{order, Norm(), fours(Array::kGradient), fours(Array::kOnline),
                           fours(Array::kFirstMoment), fours(Array::kSecondMoment)});
  });
  SetNoise(Array::kOnline, next_noise);
}

GradientNorm CudaBackend::Norm() const {
  const LayerShape& head = context_.layout.layers.back();
  const bool shared = context_.layout.network.layers.back().shared_bias;
  return {gradient_squares_.data(),
          context_.array(Array::kGradient) + head.first_weight + head.bias_column,
          shared ? static_cast<float>(head.out_channels - 1) : 0};
}

std::vector<UpdateResult> CudaBackend::TakeResults() {
  const std::lock_guard lock(context_.mutex);
  if (!context_.awaited.empty()) context_.Finish();
  return std::exchange(context_.results, {});
}

void CudaBackend::BlendTarget(float share) {
  const std::lock_guard lock(context_.mutex);
  context_.device->Launch(context_.layout.size, Blend{share, context_.array(Array::kOnline),
                                                      context_.array(Array::kTarget)});
}

void CudaBackend::SetNoise(Array weights, const Noise& noise) {
  std::vector<float> packed = context_.layout.PackNoise(noise);
  const std::lock_guard lock(context_.mutex);
  context_.noise.at(static_cast<size_t>(weights)) = std::move(packed);
}

Parameters CudaBackend::Read(Array array) {
  if (array == Array::kGradient && context_.learning_pass != nullptr) {
    context_.learning_pass->Flush();
  }
  const std::lock_guard lock(context_.mutex);
  return context_.layout.Unpack(context_.Download(context_.array(array), context_.layout.size));
}

void CudaBackend::Write(Array array, const Parameters& values) {
  const std::lock_guard lock(context_.mutex);
  context_.Upload<float>(context_.array(array), context_.layout.Pack(values));
}

}  // namespace dqn::cuda
