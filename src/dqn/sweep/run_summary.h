// How far a sweep's runs have got, and how that is printed.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace dqn {

struct RunSummary {
  enum class State {
    kWaiting,
    kRunning,
    kStopped,
    kFailed,    // It is tried again.
    kDiverged,  // It is not tried again, since it would repeat exactly.
    kRefused,   // The file asks for something that this run cannot be or do.
    kFinished,  // Trained and scored.
  };

  std::string name;
  State state = State::kWaiting;
  bool trained = false;  // To the file's limits.
  int64_t step = 0;
  std::optional<double> training_score = {};
  std::optional<double> final_score = {};
  std::string cause = {};  // Of a failure, a divergence or a refusal; or why a log is unreadable.

  bool NeedsExecution() const { return state < State::kDiverged; }
};

std::string FormatSummary(const RunSummary& summary);

// A line for each run, and the totals.
std::string FormatSummaries(std::span<const RunSummary> summaries);

// Throws an InputError that names the first refused run, if there is one.
void RequireNoneRefused(std::span<const RunSummary> summaries);

}  // namespace dqn
