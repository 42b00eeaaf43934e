#include "dqn/run/run_status.h"

#include <vector>

#include "dqn/base/error.h"
#include "dqn/base/json.h"
#include "dqn/base/settings_file.h"
#include "dqn/run/csv_log.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;
using State = RunStatus::State;

constexpr int kFormatVersion = 1;
constexpr std::array kStateNames = {"not_started", "running",  "stopped",
                                    "finished",    "diverged", "failed"};

// The migration for runs that were stored without a record. A finished run's metrics end with a row
// at its last step.
RunStatus InferStatus(const RunFolder& directory) {
  constexpr double kScoreGames = 10;
  if (!fs::exists(directory.config())) return {};
  RunStatus status{State::kStopped};
  double best_score = -kInfinity;
  ForEachLogRow(directory.evaluations(), {"score"}, [&](int64_t step, auto values) {
    // The trainer keeps the first of equal policies.
    if (values[0] > best_score || (values[0] == best_score && step < status.best_step)) {
      best_score = values[0];
      status.best_step = step;
    }
  });
  std::vector<double> last_row;
  ForEachLogRow(directory.metrics(), {"seconds", "games", "score"}, [&](int64_t step, auto values) {
    if (step < status.step) return;
    status.step = step;
    last_row.assign_range(values);
  });
  if (last_row.empty()) return status;
  status.seconds = last_row[0];

  Config config;
  OptionsOf(config).Apply(directory.SavedSettings());
  // The log rounds seconds to milliseconds.
  if (status.step >= config.stop.steps || status.seconds + 0.001 >= config.stop.minutes * 60 ||
      (last_row[1] >= kScoreGames && last_row[2] >= config.stop.stop_at_score)) {
    status.state = State::kFinished;
  }
  return status;
}

}  // namespace

std::string RunStatus::ToJson() const {
  return JsonText({{"format_version", kFormatVersion},
                   {"state", kStateNames[static_cast<size_t>(state)]},
                   {"step", step},
                   {"seconds", seconds},
                   {"best_step", best_step},
                   {"cause", cause},
                   {"overrides", overrides}});
}

std::optional<RunStatus> ReadStatusRecord(const RunFolder& directory) {
  const fs::path path = directory.status();
  if (!fs::exists(path)) return std::nullopt;
  try {
    const Json record = Json::parse(ReadFile(path, kMaxSettingsBytes));
    RequireVersion(path.string(), record.at("format_version").dump(), 1, kFormatVersion);
    const size_t state = RequireName("state", record.at("state").get<std::string>(),
                                     {kStateNames.begin(), kStateNames.end()});
    return RunStatus{static_cast<State>(state),
                     record.at("step").get<int64_t>(),
                     record.at("seconds").get<double>(),
                     record.at("best_step").get<int64_t>(),
                     record.at("cause").get<std::string>(),
                     record.at("overrides").get<Names>()};
  } catch (const Json::exception& error) {
    throw InputError("{} is damaged: {}. Delete it; continuing the run writes it again",
                     path.string(), error.what());
  }
}

RunStatus ReadRunStatus(const RunFolder& directory) {
  const std::optional<RunStatus> record = ReadStatusRecord(directory);
  RunStatus status = record ? *record : InferStatus(directory);
  if (status.state == State::kRunning && !FileLock::IsHeld(directory.lock_file())) {
    // Its trainer was killed, unless it has only just ended.
    status = ReadStatusRecord(directory).value_or(status);
    if (status.state == State::kRunning) status.state = State::kStopped;
  }
  return status;
}

void WriteRunStatus(const RunFolder& directory, const RunStatus& status) {
  WriteFile(directory.status(), status.ToJson() + '\n');
}

}  // namespace dqn
