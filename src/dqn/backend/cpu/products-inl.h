// The layers' products, forward and backward. All three are one loop: a few rows of scalars times a
// matrix, summed in registers, that skips each step at which all of those rows are 0. A sum runs
// through its terms in order, and zeros add nothing, so the number of rows cannot affect it.
//
// Highway includes this file once for each instruction set, hence the unusual guard.
#if defined(DQN_BACKEND_CPU_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DQN_BACKEND_CPU_PRODUCTS_INL_H
#undef DQN_BACKEND_CPU_PRODUCTS_INL_H
#else
#define DQN_BACKEND_CPU_PRODUCTS_INL_H
#endif

#include <bit>

#include "dqn/backend/cpu/kernels.h"
#include "dqn/backend/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dqn::cpu::HWY_NAMESPACE {

// The sums for kRows rows and one strip of a matrix that is kWidth wide.
template <int kWidth, int kRows>
struct Block {
  static constexpr int kStrip = std::min<int>(kWidth, 4 * kVectorLanes);
  Floats<kStrip> sums[kRows];
  const float* scalars[kRows];

  HWY_INLINE Block() {}  // NOLINT(modernize-use-equals-default): as for Floats.

  HWY_INLINE void Clear() {
    DQN_UNROLLED_FOR (auto& sum : sums) sum.Clear();
  }

  // sums[r] += scalars[r][at] * terms
  HWY_INLINE void Add(size_t at, const float* terms) {
    Vector factors[kRows];
    DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) factors[r] = hn::Set(kFloats, scalars[r][at]);
    DQN_UNROLLED_FOR (size_t v = 0; v < Floats<kStrip>::kVectors; ++v) {
      const Vector term = Floats<kStrip>::At(terms, v);
      DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) {
        sums[r].vectors[v] = hn::MulAdd(factors[r], term, sums[r].vectors[v]);
      }
    }
  }

  // A loop over EachBit would make GCC keep one of AVX2's twelve sums in memory.
  HWY_INLINE void AddLive(LiveBits live, const float* matrix) {
    for (int left = std::popcount(live); left > 0; --left, live &= live - 1) {
      const size_t at = std::countr_zero(live);
      Add(at, matrix + at * kWidth);
    }
  }
};

// Enough rows to keep the multipliers busy. More would have fewer zeros in common.
template <int kWidth>
constexpr int BlockRows() {
  const bool many_registers = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON;
  if (kWidth >= 4 * kVectorLanes) return many_registers ? 4 : 3;
  return many_registers ? 8 : 4;
}

// Calls step.Run<rows>(first row, first column) for each block of a result.
template <int kWidth, int kRows = BlockRows<kWidth>(), class Step>
HWY_INLINE void ForEachBlock(Step& step, int rows, int first = 0) {
  for (; first + kRows <= rows; first += kRows) {
    for (int column = 0; column < kWidth; column += Block<kWidth, kRows>::kStrip) {
      step.template Run<kRows>(first, column);
    }
  }
  if constexpr (kRows > 1) ForEachBlock<kWidth, kRows / 2>(step, rows, first);
}

HWY_INLINE void Prefetch(const float* values, int count) {
  for (int i = 0; i < count; i += kLanes) __builtin_prefetch(values + i);
}

// Spreads the fetching of the next tile over the steps of this one. Its rows are read with gaps
// that the processor cannot foresee.
template <int kWidth>
class Prefetcher {
 public:
  Prefetcher(const Upcoming& upcoming, size_t steps)
      : left_(upcoming),
        rows_per_step_(
            DivideUp(std::popcount(upcoming.live), std::max(static_cast<int>(steps), 1))) {}

  HWY_INLINE void Step(int steps) {
    for (int i = steps * rows_per_step_; i > 0 && left_.live != 0; --i) {
      const size_t first = std::countr_zero(left_.live) * size_t{kWidth};
      left_.live &= left_.live - 1;
      DQN_UNROLLED_FOR (size_t at = 0; at < kWidth; at += kLanes) {
        __builtin_prefetch(left_.weights + first + at, 0, 2);
        if (left_.gradient != nullptr) __builtin_prefetch(left_.gradient + first + at, 1, 2);
      }
    }
  }

 private:
  Upcoming left_;
  int rows_per_step_;
};

// Rows are groups, and the matrix is the tile.
template <int kWidth>
struct ForwardStep {
  const TileJob job;
  float* outputs;
  Prefetcher<kWidth> ahead{job.upcoming, job.tap.groups.size()};

  template <int kRows>
  HWY_INLINE void Run(int first, int column) {
    if (column == 0) {
      ahead.Step(kRows);
      const size_t end = std::min<size_t>(first + 2 * kRows, job.tap.groups.size());
      for (size_t g = first + kRows; g < end; ++g) {
        Prefetch(job.inputs.at(0, job.tap.groups[g].input), job.inputs.chunk_width);
      }
    }
    const Group* groups = &job.tap.groups[first];
    Block<kWidth, kRows> block;
    block.Clear();
    for (int chunk = job.input_chunks.begin; chunk < job.input_chunks.end; ++chunk) {
      LiveBits live = 0;
      DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) {
        block.scalars[r] = job.inputs.at(chunk, groups[r].input);
        live |= job.inputs.live(chunk, groups[r].input);
      }
      block.AddLive(live, job.weights + size_t{kMaxChunkWidth} * kWidth * chunk + column);
    }
    DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) {
      int32_t out = groups[r].first_output;
      do {
        block.sums[r].AddTo(outputs + ptrdiff_t{out} * kWidth + column);
      } while ((out = job.tap.next[out]) != kEndOfGroup);
    }
  }
};

template <int kWidth>
void ForwardTile(const TileJob& job, float* outputs) {
  ForwardStep<kWidth> step{job, outputs};
  ForEachBlock<kWidth>(step, static_cast<int>(job.tap.groups.size()));
}

// The gradient at the products of a few groups, which stays in the first-level cache.
struct GroupGradients {
  static constexpr int kMaxGroups = 48;

  template <int kWidth>
  HWY_INLINE void Gather(const BackwardJob& job, std::span<const Group> groups) {
    count = static_cast<int>(groups.size());
    live_inputs = 0;
    for (int g = 0; g < count; ++g) {
      const LiveBits input = job.inputs.live(job.input_chunk, groups[g].input);
      live_inputs |= input;
      input_offsets[g] = static_cast<size_t>(groups[g].input) * job.inputs.chunk_width;
      Prefetch(job.inputs.at(job.input_chunk, groups[g].input), job.inputs.chunk_width);
      Floats<kWidth> sum;
      sum.Clear();
      for (int32_t out = groups[g].first_output; input != 0 && out != kEndOfGroup;
           out = job.tap.next[out]) {
        sum.Add(job.d_outputs + ptrdiff_t{out} * kWidth);
      }
      sum.Store(values + ptrdiff_t{g} * kWidth);
      live[g] = sum.NotZero();
    }
  }

  alignas(64) float values[kMaxGroups * kMaxChunkWidth];  // [group][output channel]
  LiveBits live[kMaxGroups];
  size_t input_offsets[kMaxGroups];
  LiveBits live_inputs;  // In any of the groups.
  int count;
};

// Rows are the live input channels, and the matrix is the groups' gradients.
template <int kWidth>
struct WeightGradientStep {
  const GroupGradients& groups;
  const float* inputs;
  const int* channels;
  float* d_weights;
  Prefetcher<kWidth>& ahead;

  template <int kRows>
  HWY_INLINE void Run(int first, int column) {
    if (column == 0) ahead.Step(kRows);
    Block<kWidth, kRows> block;
    DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) {
      block.scalars[r] = inputs + channels[first + r];
      block.sums[r].Load(d_weights + channels[first + r] * kWidth + column);
    }
    for (int g = 0; g < groups.count; ++g) {
      block.Add(groups.input_offsets[g], groups.values + g * kWidth + column);
    }
    DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) {
      block.sums[r].Store(d_weights + channels[first + r] * kWidth + column);
    }
  }
};

// Rows are the groups' gradients, and the matrix is the transposed tile.
template <int kInputWidth>
struct InputGradientStep {
  const GroupGradients& groups;
  const BackwardJob& job;
  float* d_inputs;

  template <int kRows>
  HWY_INLINE void Run(int first, int column) {
    float* first_result = d_inputs + first * kInputWidth + column;
    Block<kInputWidth, kRows> block;
    block.Clear();
    LiveBits live = 0;
    DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) {
      block.scalars[r] = groups.values + (first + r) * job.width;
      live |= groups.live[first + r];
      if (job.add_to_inputs) block.sums[r].Load(first_result + r * kInputWidth);
    }
    block.AddLive(live, job.transposed_weights + column);
    DQN_UNROLLED_FOR (int r = 0; r < kRows; ++r) {
      block.sums[r].Store(first_result + r * kInputWidth);
    }
  }
};

template <int kInputWidth>
void InputGradient(const GroupGradients& groups, const BackwardJob& job, float* d_inputs) {
  InputGradientStep<kInputWidth> step{groups, job, d_inputs};
  ForEachBlock<kInputWidth>(step, groups.count);
}

template <int kWidth>
void BackwardTile(const BackwardJob& job) {
  const std::span<const Group> all = job.tap.groups;
  const int input_width = job.inputs.chunk_width;
  Prefetcher<kWidth> ahead(job.upcoming, std::popcount(job.upcoming.live));
  GroupGradients groups;
  for (size_t first = 0; first < all.size(); first += groups.count) {
    groups.Gather<kWidth>(
        job, all.subspan(first, std::min<size_t>(GroupGradients::kMaxGroups, all.size() - first)));

    int channels[kMaxChunkWidth];
    int count = 0;
    for (const size_t at : EachBit{groups.live_inputs}) channels[count++] = static_cast<int>(at);
    WeightGradientStep<kWidth> step{groups, job.inputs.at(job.input_chunk, 0), channels,
                                    job.d_weights, ahead};
    ForEachBlock<kWidth>(step, count);

    if (job.d_inputs == nullptr) continue;
    DQN_AT_WIDTH(InputGradient, input_width)(groups, job, job.d_inputs + first * input_width);
  }
}

}  // namespace dqn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
