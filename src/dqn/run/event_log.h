#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

#include "dqn/base/file.h"
#include "dqn/base/names.h"

namespace dqn {

// Scalars for TensorBoard. It continues our latest file in the directory under a new name, so that
// a TensorBoard that is running reads it from the start, and forgets the steps that a kill undid.
class EventLog {
 public:
  // Whether to keep an earlier event, given its first tag.
  using Filter = std::function<bool(std::string_view tag, int64_t step)>;

  // `unix_seconds` is the wall time of the run's start.
  EventLog(const std::filesystem::path& directory, double unix_seconds, const Filter& should_keep);

  // Leaves out values that are NaN, or have an empty tag.
  void Append(int64_t step, double unix_seconds, const Names& tags, std::span<const double> values);

  void Flush() { file_.Flush(); }
  void Sync() { file_.Sync(); }

 private:
  OutputFile file_;
};

}  // namespace dqn
