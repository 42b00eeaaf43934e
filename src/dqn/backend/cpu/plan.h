#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dqn/backend/cpu/distinct.h"
#include "dqn/backend/cpu/kernels.h"
#include "dqn/backend/cpu/layout.h"
#include "dqn/backend/cpu/windows.h"

namespace dqn::cpu {

// The distinct work in one layer for one batch. It follows from the pixels alone, so it serves any
// weights, forward and backward.
//
// An output depends only on the input ids under its kernel, so outputs with equal ids there are one
// output. For each tap, the outputs that read the same input form a group and share one product.
class LayerPlan {
 public:
  explicit LayerPlan(const PackedLayer& layer);

  // `input_ids` is [state][y][x], with values below `inputs`.
  void Build(std::span<const int32_t> input_ids, int inputs);

  // [state][y][x]
  const std::vector<int32_t>& ids() const { return ids_; }
  int outputs() const { return distinct_.count(); }

  // Outputs are grouped within bands, which fit in cache and can go to different threads.
  int bands() const { return bands_; }
  int band_start(int band) const { return static_cast<int>(int64_t{outputs()} * band / bands_); }

  // Groups are numbered by tap, and then by band.
  int first_group(int band, int tap) const { return group_starts_[tap * bands_ + band]; }
  std::span<const Group> all_groups() const {
    return {groups_.data(), groups_.data() + group_starts_.back()};
  }
  TapGroups Groups(int band, int tap) const {
    return {{groups_.data() + first_group(band, tap), groups_.data() + first_group(band + 1, tap)},
            next_in_group_.data() + static_cast<size_t>(tap) * outputs()};
  }

 private:
  void FindOutputs(std::span<const int32_t> input_ids);
  void GroupOutputs(int band, int tap);

  const PackedLayer& layer_;
  Windows windows_;
  std::vector<int32_t> ids_;
  Distinct<int32_t> distinct_;  // For each output, the input that each tap reads.
  int bands_ = 1;
  Buffer<Group> groups_;
  Buffer<int32_t> next_in_group_;     // [tap][output]
  std::vector<int> group_starts_;     // [tap][band], and then the end.
  std::vector<int32_t> last_reader_;  // By input. All kEndOfGroup between calls.
};

}  // namespace dqn::cpu
