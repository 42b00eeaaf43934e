// The SIMD kernels, compiled once for each instruction set. Those with a fused multiply-add (AVX2,
// AVX-512, NEON) round alike, because no sum's order depends on the width of a vector.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "dqn/backend/cpu/rows.h"
#include "dqn/model/objective.h"
#include "dqn/model/optimizer.h"

namespace dqn::cpu {

// The outputs that read `input` through some tap, as a linked list.
struct Group {
  int32_t input;
  int32_t first_output;
};
inline constexpr int32_t kEndOfGroup = -1;

struct TapGroups {
  std::span<const Group> groups;
  const int32_t* next;  // By output.
};

// Some rows of a tile: those that a chunk of the inputs reads with its live channels.
struct TileRows {
  LiveBits live;
  int width;
};

// Rows that are worth fetching into cache meanwhile.
struct Upcoming {
  LiveBits live = 0;
  const float* weights = nullptr;
  const float* gradient = nullptr;  // May be null.
};

// One tile of weights, and the inputs that it multiplies.
struct TileJob {
  TapGroups tap;
  InputRows inputs;
  ChunkRange input_chunks;
  const float* weights;  // [input channel][width]
  int width;
  Upcoming upcoming;
};

// The part of a tile that one chunk of the inputs multiplies.
struct BackwardJob {
  TapGroups tap;
  InputRows inputs;
  int input_chunk;
  int width;
  const float* d_outputs;           // [output][width]
  const float* transposed_weights;  // [width][input channel]
  float* d_weights;                 // [input channel][width]. It is added to.
  float* d_inputs;                  // [group][input channel], or null if it is not wanted.
  bool add_to_inputs;
  Upcoming upcoming;
};

// The noise on a tile's weight is the product of its row's and its column's.
struct TileNoise {
  std::span<const float> rows;
  std::span<const float> columns;
};

// Up to 64 rows of the back end's arrays. The gradient is 0 in all but the live ones.
struct ParameterSlice {
  const float* gradient;
  float* weights;
  float* first_moment;
  float* second_moment;
  int rows;
  TileRows live;
};

struct Kernels {
  const char* name;

  // These two fill in the rows' live bits. A cell has a whole number of kLanes.
  void (*scale_cells)(const int16_t* cells, int count, float scale, const InputRows& rows);
  void (*relu)(const InputRows& rows, int chunk, int begin, int end);

  // Adds each group's product to its outputs, [output][width].
  void (*forward)(const TileJob& job, float* outputs);

  decltype(&ScoreSample) score;

  // From [row][width] to [width][to_width]. The other rows' places keep or get any of these values.
  void (*transpose)(const float* from, TileRows rows, int to_width, float* to);
  void (*clear)(float* values, TileRows rows);
  void (*backward)(const BackwardJob& job);

  // Adds each group's row to its input's, if that is from `begin` up to `end`.
  void (*add_to_inputs)(std::span<const Group> groups, const float* d_groups, int width, int begin,
                        int end, float* d_inputs);
  // Scales the gradient where the ReLU's output is not 0, and clears it elsewhere.
  void (*relu_backward)(const float* outputs, size_t size, float scale, float* gradient);

  // result = base + scale * noise. `base` may be null.
  void (*add_noise)(const TileNoise& noise, LiveBits rows, const float* base, const float* scale,
                    float* result);

  float (*sum_of_squares)(const float* values, TileRows rows);

  void (*optimize)(const OptimizerChoice::Any& optimizer, float gradient_scale,
                   const ParameterSlice& slice);
};

// Those that this processor can run, fastest first.
const std::vector<Kernels>& SupportedKernels();

// By name, or "auto". Throws an InputError if this processor cannot run them.
const Kernels& ChooseKernels(std::string_view simd);

}  // namespace dqn::cpu
