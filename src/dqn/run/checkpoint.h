// A run's last two checkpoints. docs/formats.md gives their layout.
#pragma once

#include <functional>
#include <string>

#include "dqn/base/archive.h"
#include "dqn/run/folder.h"

namespace dqn {

class Checkpoints {
 public:
  using State = std::function<void(Archive&)>;
  using Warn = std::function<void(const std::string&)>;

  // `directory` must outlive this object.
  explicit Checkpoints(const RunFolder& directory) : directory_(directory) {}

  // If it fails or is killed, the last good checkpoint is still there.
  void Save(const State& state);

  // Loads the newer of those that are whole, and warns if that is not the latest. `state` never
  // sees a byte of a damaged one. Throws an InputError if neither is whole.
  void Load(const State& state, const Warn& warn);

 private:
  const RunFolder& directory_;
  bool latest_is_damaged_ = false;
};

}  // namespace dqn
