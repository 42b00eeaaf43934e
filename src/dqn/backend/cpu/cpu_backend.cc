#include "dqn/backend/cpu/cpu_backend.h"

#include <algorithm>

#include "dqn/backend/cpu/cells.h"
#include "dqn/backend/cpu/cpu_pass.h"

namespace dqn::cpu {
namespace {

constexpr size_t kArrays = static_cast<size_t>(Array::kSecondMoment) + 1;
constexpr size_t kSlabsPerTask = 8;

// Arrays a whole number of pages apart would compete for the same cache sets, and the processor
// would mistake a store to one for a store to another.
size_t ArrayStride(size_t floats) {
  constexpr size_t kPageFloats = 1024;
  return (floats / kPageFloats + 1) * kPageFloats + size_t{13} * kLanes;
}

std::vector<float> HeadConnections(const Layout& layout) {
  const Layer& plain = layout.network.layers.back();
  const PackedLayer& packed = layout.layers.back();
  if (plain.second_stream == 0) return {};
  std::vector<float> connections(packed.first_bias() - packed.first_weight);
  for (int out = 0; out < plain.out_channels; ++out) {
    for (size_t in = 0; in < plain.fan_in(); ++in) {
      connections[packed.weight(in, out) - packed.first_weight] = plain.Connects(in, out) ? 1 : 0;
    }
  }
  return connections;
}

}  // namespace

Context::Context(const Network& network, const Kernels& chosen, ThreadPool& threads)
    : layout(network),
      kernels(chosen),
      pool(threads),
      array_stride(ArrayStride(layout.size())),
      input_stats(InputStats::Neutral(network.stack.frame)),
      background_cells(BackgroundCells(layout, {})),
      head_connections(HeadConnections(layout)),
      gradient_rows(layout.slabs.size()) {
  std::fill_n(arrays.Reserve(kArrays * array_stride), kArrays * array_stride, 0.0f);
}

std::unique_ptr<Pass> CpuBackend::NewPass(int /*usual_states*/) {
  return std::make_unique<CpuPass>(context_);
}

void CpuBackend::SetInputStats(const InputStats& stats) {
  context_.input_stats = stats;
  context_.background_cells = BackgroundCells(context_.layout, stats.background);
}

template <class Body>
void CpuBackend::ForSlabs(size_t first, const Body& body) {
  const std::vector<Slab>& slabs = context_.layout.slabs;
  context_.ForRanges(slabs.size() - first, kSlabsPerTask, [&](size_t begin, size_t end) {
    for (size_t i = first + begin; i < first + end; ++i) body(slabs[i], i);
  });
}

void CpuBackend::Apply(const Update& update, const Noise& next_noise) {
  if (context_.layout.network.options.noisy) {
    context_.noisy(Array::kOnline).SetNoise(context_.layout, next_noise);
  }
  const float scale = update.GradientScale(context_.last_gradient.gradient_norm);
  ForSlabs(0, [&](const Slab& slab, size_t index) {
    const auto optimize = [&](size_t first) {
      const auto at = [&](Array array) { return context_.array(array) + first; };
      context_.kernels.optimize(update.optimizer, scale,
                                {at(Array::kGradient),
                                 at(Array::kOnline),
                                 at(Array::kFirstMoment),
                                 at(Array::kSecondMoment),
                                 slab.rows,
                                 {context_.gradient_rows[index], slab.width}});
    };
    optimize(slab.first);
    if (!context_.layout.noisy(slab.layer)) return;
    optimize(slab.first + context_.layout.sigma_offset());
    AddNoise(Array::kOnline, slab);  // While it is in cache.
  });
  results_.push_back(context_.last_gradient);
}

void CpuBackend::BlendTarget(float share) {
  constexpr size_t kSliceFloats = 1 << 15;
  context_.ForRanges(context_.layout.size(), kSliceFloats, [&, share](size_t begin, size_t end) {
    const float* online = context_.array(Array::kOnline);
    float* target = context_.array(Array::kTarget);
    for (size_t i = begin; i < end; ++i) target[i] = Blended(target[i], online[i], share);
  });
}

void CpuBackend::SetNoise(Array weights, const Noise& noise) {
  const Layout& layout = context_.layout;
  context_.noisy(weights).SetNoise(layout, noise);
  ForSlabs(layout.layers[layout.network.first_noisy_layer()].first_slab,
           [&](const Slab& slab, size_t /*index*/) { AddNoise(weights, slab); });
}

void CpuBackend::AddNoise(Array weights, const Slab& slab) {
  NoisyWeights& noisy = context_.noisy(weights);
  const float* mu = context_.array(weights) + slab.first;
  context_.kernels.add_noise(noisy.On(slab), FirstBits(slab.rows), mu,
                             mu + context_.layout.sigma_offset(), noisy.values() + slab.first);
}

Parameters CpuBackend::Read(Array array) { return context_.layout.Unpack(context_.array(array)); }

void CpuBackend::Write(Array array, const Parameters& values) {
  context_.layout.Pack(values, context_.array(array));
}

}  // namespace dqn::cpu
