// Estimates of the working memory of the back ends' passes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dqn/model/network.h"

namespace dqn {

// How a count of distinct items grows with a batch's states: as a power, from one measurement.
struct CountGrowth {
  double sample_states = 1;
  double sample_count = 0;
  double exponent = 1;

  double Extrapolate(double state_count) const;
};

// The CPU back end stores equal image patches once, so its memory depends on the frames. An empty
// profile stands for frames that have nothing in common.
struct PassProfile {
  std::vector<CountGrowth> input_rows;  // By layer, up to the first dense one.
  std::vector<CountGrowth> groups;      // The same, for LayerPlan's groups.
};

// `states` are stacks, back to back. Of `network`, only the stack and the convolutions' kernels,
// strides and padding matter.
PassProfile MeasurePassProfile(const Network& network, std::span<const uint8_t> states);

int64_t EstimateCpuPassBytes(const Network& network, const PassProfile& profile, int state_count,
                             bool runs_backward);

// On the device.
int64_t EstimateCudaPassBytes(const Network& network, int state_count);

}  // namespace dqn
