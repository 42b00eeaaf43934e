#include "dqn/backend/cpu/kernels.h"

#include <fmt/format.h>

#include <numeric>

#include "dqn/base/error.h"

// Highway compiles this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dqn/backend/cpu/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dqn/backend/cpu/lanes-inl.h"
#include "dqn/backend/cpu/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dqn::cpu::HWY_NAMESPACE {
namespace {

void ScaleCells(const int16_t* cells, int count, float scale, const InputRows& given) {
  const InputRows rows = given;  // A local copy cannot alias the stores.
  const hn::Rebind<int16_t, FloatTag> shorts;
  const hn::RebindToSigned<FloatTag> integers;
  for (int row = 0; row < count; ++row) {
    for (int chunk = 0; chunk < rows.chunks; ++chunk) {
      LiveBits live = 0;
      for (int first = 0; first < rows.channels_in(chunk); first += kLanes) {
        Floats<kLanes> values;
        DQN_UNROLLED_FOR (Vector& vector : values.vectors) {
          vector = hn::ConvertTo(kFloats, hn::PromoteTo(integers, hn::LoadU(shorts, cells)));
          vector = hn::Mul(vector, hn::Set(kFloats, scale));
          cells += kVectorLanes;
        }
        values.Store(rows.at(chunk, row) + first);
        live |= values.NotZero() << first;
      }
      rows.live(chunk, row) = live & FirstBits(rows.channels_in(chunk));
    }
  }
}

template <int kWidth>
void ReluRows(float* values, LiveBits* live, int count, LiveBits real_channels) {
  for (int row = 0; row < count; ++row, values += kWidth) {
    Floats<kWidth> x;
    x.Load(values);
    DQN_UNROLLED_FOR (Vector& vector : x.vectors) {
      vector = hn::IfThenZeroElse(hn::Le(vector, hn::Zero(kFloats)), vector);  // Keeps a NaN.
    }
    x.Store(values);
    live[row] = x.NotZero() & real_channels;
  }
}

void Relu(const InputRows& rows, int chunk, int begin, int end) {
  const auto relu = DQN_AT_WIDTH(ReluRows, rows.chunk_width);
  relu(rows.at(chunk, begin), &rows.live(chunk, begin), end - begin,
       FirstBits(rows.channels_in(chunk)));
}

void Forward(const TileJob& job, float* outputs) {
  DQN_AT_WIDTH(ForwardTile, job.width)(job, outputs);
}

// Inlined here, the rules' loops over atoms get this instruction set's vectors.
HWY_FLATTEN SampleResult Score(const Head& head, const Objective& objective,
                               const Transition& transition, const SampleOutputs& outputs,
                               float* d_output) {
  return ScoreSample(head, objective, transition, outputs, d_output);
}

void Transpose(const float* from, TileRows rows, int padded_rows, float* to) {
  const int width = rows.width;
  for (int row = 0; row < padded_rows; row += 4) {
    const LiveBits live = rows.live >> row & 15;
    if (live == 0) continue;
    const float* sources[4];
    for (int i = 0; i < 4; ++i) {
      sources[i] = from + (row + ((live >> i & 1) != 0 ? i : std::countr_zero(live))) * width;
    }
    for (int column = 0; column < width; column += 4) {
      float* corner = to + column * padded_rows + row;
#if HWY_TARGET == HWY_SCALAR
      for (int i = 0; i < 16; ++i) {
        corner[i / 4 * padded_rows + i % 4] = sources[i % 4][column + i / 4];
      }
#else
      const hn::FixedTag<float, 4> four;
      hn::Vec<decltype(four)> in[4];
      DQN_UNROLLED_FOR (int i = 0; i < 4; ++i) in[i] = hn::Load(four, sources[i] + column);
      DQN_UNROLLED_FOR (int half = 0; half < 2; ++half) {
        const auto even = half == 0 ? hn::InterleaveLower(four, in[0], in[2])
                                    : hn::InterleaveUpper(four, in[0], in[2]);
        const auto odd = half == 0 ? hn::InterleaveLower(four, in[1], in[3])
                                   : hn::InterleaveUpper(four, in[1], in[3]);
        hn::Store(hn::InterleaveLower(four, even, odd), four, corner + 2 * half * padded_rows);
        hn::Store(hn::InterleaveUpper(four, even, odd), four,
                  corner + (2 * half + 1) * padded_rows);
      }
#endif
    }
  }
}

template <int kWidth>
void ClearRows(float* values, LiveBits rows) {
  Floats<kWidth> zeros;
  zeros.Clear();
  for (const size_t row : EachBit{rows}) zeros.Store(values + row * kWidth);
}

void Clear(float* values, TileRows rows) { DQN_AT_WIDTH(ClearRows, rows.width)(values, rows.live); }

void Backward(const BackwardJob& job) { DQN_AT_WIDTH(BackwardTile, job.width)(job); }

template <int kWidth>
void AddRows(std::span<const Group> groups, const float* from, int begin, int end, float* to) {
  for (size_t g = 0; g < groups.size(); ++g) {
    if (groups[g].input < begin || groups[g].input >= end) continue;
    Floats<kWidth> row;
    row.Load(from + g * kWidth);
    row.AddTo(to + ptrdiff_t{groups[g].input} * kWidth);
  }
}

void AddToInputs(std::span<const Group> groups, const float* d_groups, int width, int begin,
                 int end, float* d_inputs) {
  DQN_AT_WIDTH(AddRows, width)(groups, d_groups, begin, end, d_inputs);
}

void ReluBackward(const float* outputs, size_t size, float scale, float* gradient) {
  for (size_t i = 0; i < size; i += kVectorLanes) {
    const auto cut_off = hn::Eq(hn::Load(kFloats, outputs + i), hn::Zero(kFloats));
    const Vector scaled = hn::Mul(hn::Load(kFloats, gradient + i), hn::Set(kFloats, scale));
    hn::Store(hn::IfThenZeroElse(cut_off, scaled), kFloats, gradient + i);
  }
}

template <int kWidth>
void AddNoiseToRows(const TileNoise& noise, LiveBits rows, const float* base, const float* scale,
                    float* result) {
  const float* row_factors = noise.rows.data();
  const float* column_factors = noise.columns.data();
  for (const size_t row : EachBit{rows}) {
    const Vector row_factor = hn::Set(kFloats, row_factors[row]);
    DQN_UNROLLED_FOR (size_t column = 0; column < kWidth; column += kVectorLanes) {
      const size_t at = row * kWidth + column;
      const Vector factor = hn::Mul(row_factor, hn::LoadU(kFloats, column_factors + column));
      const Vector start = base == nullptr ? hn::Zero(kFloats) : hn::Load(kFloats, base + at);
      hn::Store(hn::MulAdd(hn::Load(kFloats, scale + at), factor, start), kFloats, result + at);
    }
  }
}

void AddNoise(const TileNoise& noise, LiveBits rows, const float* base, const float* scale,
              float* result) {
  DQN_AT_WIDTH(AddNoiseToRows, noise.columns.size())(noise, rows, base, scale, result);
}

template <int kWidth>
float SquaresOfRows(const float* values, LiveBits rows) {
  Floats<kLanes> sums;
  sums.Clear();
  for (const size_t row : EachBit{rows}) {
    Floats<kWidth> block;
    block.Load(values + row * kWidth);
    sums.Add(block.Dot(values + row * kWidth));
  }
  alignas(64) float lanes[kLanes];
  sums.Store(lanes);
  return std::accumulate(lanes, lanes + kLanes, 0.0f);
}

float SumOfSquares(const float* values, TileRows rows) {
  return DQN_AT_WIDTH(SquaresOfRows, rows.width)(values, rows.live);
}

// The compiler vectorises the rule. Its operations are all exactly rounded, at any width.
template <int kWidth, class Rule>
HWY_INLINE void Step(const Rule& rule, float scale, const float* HWY_RESTRICT gradient,
                     float* HWY_RESTRICT weights, float* HWY_RESTRICT first_moment,
                     float* HWY_RESTRICT second_moment) {
  _Pragma("GCC unroll 1") for (int i = 0; i < kWidth; ++i) {
    rule.Update(gradient[i] * scale, weights[i], first_moment[i], second_moment[i]);
  }
}

// With no gradient and no momentum a weight stays, and only its second moment decays.
template <int kWidth, class Rule>
HWY_INLINE void Rest(const Rule& rule, float* second_moment) {
  _Pragma("GCC unroll 1") for (int i = 0; i < kWidth; ++i) {
    float weight = 0;
    float first_moment = 0;
    rule.Update(0, weight, first_moment, second_moment[i]);
  }
}

// A decaying moment never reaches 0: it stops where the decrement underflows, which is below this.
template <int kWidth>
HWY_INLINE bool HasUnderflowed(const float* moment) {
  Vector largest = hn::Zero(kFloats);
  DQN_UNROLLED_FOR (size_t i = 0; i < kWidth; i += kVectorLanes) {
    largest = hn::Max(largest, hn::Abs(hn::Load(kFloats, moment + i)));
  }
  return hn::AllTrue(kFloats, hn::Lt(largest, hn::Set(kFloats, 1e-35f)));
}

// The optimiser waits for memory, so it touches no more of a row than it must. Rows that read a
// dead unit are often half of all.
template <int kWidth, class Rule>
void OptimizeRows(const Rule rule, float scale, const ParameterSlice slice) {
  constexpr int kRowsAhead = 8;
  alignas(64) static constexpr float kZeros[kWidth] = {};
  for (int row = 0; row < slice.rows; ++row) {
    const size_t at = static_cast<size_t>(row) * kWidth;
    DQN_UNROLLED_FOR (size_t i = 0; i < kWidth; i += kLanes) {
      const size_t ahead = at + i + size_t{kRowsAhead} * kWidth;
      __builtin_prefetch(slice.weights + ahead, 1);
      __builtin_prefetch(slice.first_moment + ahead, 1);
      __builtin_prefetch(slice.second_moment + ahead, 1);
      if ((~slice.live.live >> row >> kRowsAhead & 1) == 0) {
        __builtin_prefetch(slice.gradient + ahead);
      }
    }
    const bool live = (slice.live.live >> row & 1) != 0;
    if (!live && HasUnderflowed<kWidth>(slice.first_moment + at)) {
      Rest<kWidth>(rule, slice.second_moment + at);
    } else {
      Step<kWidth>(rule, scale, live ? slice.gradient + at : kZeros, slice.weights + at,
                   slice.first_moment + at, slice.second_moment + at);
    }
  }
}

template <int kWidth>
void OptimizeAt(const OptimizerChoice::Any& optimizer, float scale, const ParameterSlice& slice) {
  std::visit([&](const auto& rule) { OptimizeRows<kWidth>(rule, scale, slice); }, optimizer);
}

void Optimize(const OptimizerChoice::Any& optimizer, float scale, const ParameterSlice& slice) {
  DQN_AT_WIDTH(OptimizeAt, slice.live.width)(optimizer, scale, slice);
}

}  // namespace

Kernels MakeKernels(const char* name) {
  return {name,     ScaleCells,  Relu,         Forward,  Score,        Transpose, Clear,
          Backward, AddToInputs, ReluBackward, AddNoise, SumOfSquares, Optimize};
}

}  // namespace dqn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dqn::cpu {

const std::vector<Kernels>& SupportedKernels() {
  static const std::vector<Kernels> supported = [] {
    std::vector<Kernels> kernels;
    const auto offer = [&](const char* name, int64_t target, Kernels (*make)(const char*)) {
      if (make != nullptr && (hwy::SupportedTargets() & target) != 0) kernels.push_back(make(name));
    };
    offer("avx512", HWY_AVX3, HWY_CHOOSE_AVX3(MakeKernels));
    offer("avx2", HWY_AVX2, HWY_CHOOSE_AVX2(MakeKernels));
    offer("sse4", HWY_SSE4, HWY_CHOOSE_SSE4(MakeKernels));
    offer("neon", HWY_NEON, HWY_CHOOSE_NEON(MakeKernels));
    kernels.push_back(HWY_STATIC_DISPATCH(MakeKernels)("portable"));
    return kernels;
  }();
  return supported;
}

const Kernels& ChooseKernels(std::string_view simd) {
  Names names;
  for (const Kernels& kernels : SupportedKernels()) {
    if (simd == "auto" || simd == kernels.name) return kernels;
    names.emplace_back(kernels.name);
  }
  throw InputError("this processor cannot run simd {}; choose from: auto, {}", simd,
                   fmt::join(names, ", "));
}

}  // namespace dqn::cpu
#endif
