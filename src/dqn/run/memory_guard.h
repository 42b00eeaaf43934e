// Keeps a run from being killed for lack of memory.
#pragma once

#include <cstdint>
#include <string>

#include "dqn/agent/agent.h"

namespace dqn {

// What an agent will take, worked out before it takes any.
struct MemoryNeed {
  int64_t fixed_bytes = 0;
  int64_t replay_steps = 0;
  int64_t bytes_per_replay_step = 0;
  int64_t parameter_bytes = 0;  // Of one copy; counted in `fixed_bytes`.
  int64_t gpu_bytes = 0;        // On the device; 0 for a run on the CPU.

  int64_t replay_bytes() const { return replay_steps * bytes_per_replay_step; }
};

// In MB or GB.
std::string SizeText(int64_t bytes);

class MemoryGuard {
 public:
  explicit MemoryGuard(int64_t limit_mb) : limit_bytes_(limit_mb * 1'000'000) {}

  // Returns a sentence on what the run will need. If that is more than there is, throws an
  // InputError with a replay size that would fit.
  std::string Admit(const MemoryNeed& need) const;

  // Whether the replay is growing into the last of the memory. Cheap enough for every round.
  bool RunningOut(const AgentStatus& status);

 private:
  int64_t AvailableBytes() const;

  int64_t limit_bytes_;
  int64_t checked_replay_bytes_ = 0;
};

}  // namespace dqn
