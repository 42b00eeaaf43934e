// status.json: the trainer's record of how a run stands. The report and the sweep read it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "dqn/run/folder.h"

namespace dqn {

struct RunStatus {
  enum class State {
    kNotStarted,
    kRunning,
    kStopped,   // By a signal, a callback or a kill. It can go on.
    kFinished,  // It has reached a limit of its config.toml.
    kDiverged,  // Going on would repeat the divergence.
    kFailed,    // By any other error. It can go on from its last checkpoint.
  };

  State state = State::kNotStarted;
  int64_t step = 0;
  double seconds = 0;
  int64_t best_step = 0;   // Of the best policy; 0 if there has been no periodic evaluation.
  std::string cause = {};  // Of a divergence or a failure.
  Names overrides = {};    // The options that the user changed from their defaults at the start.

  std::string ToJson() const;
};

// Nothing if the run has no record. Throws an InputError if the record is damaged.
std::optional<RunStatus> ReadStatusRecord(const RunFolder& directory);

// The record; or, for a run that has none, what its settings and logs show. Needs no write access.
RunStatus ReadRunStatus(const RunFolder& directory);

void WriteRunStatus(const RunFolder& directory, const RunStatus& status);

}  // namespace dqn
