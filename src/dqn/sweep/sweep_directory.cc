#include "dqn/sweep/sweep_directory.h"

#include <fmt/format.h>

#include <cmath>
#include <set>
#include <thread>

#include "dqn/base/error.h"
#include "dqn/base/hash.h"
#include "dqn/base/json.h"
#include "dqn/run/csv_log.h"
#include "dqn/run/scoring.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;
using State = RunSummary::State;

constexpr int kFormatVersion = 2;
constexpr size_t kMaxJsonBytes = 1 << 26;

// A run's sweep.txt has the limits that it was trained to, and then how it was scored. Version 1
// also had a hash of the settings, after the word "trained", which is ignored.
fs::path GetRecordPath(const RunFolder& directory) { return directory.path() / "sweep.txt"; }
std::string FormatLimits(const StopRule& limits) {
  return fmt::format("for steps {}, minutes {}, score {}\n", limits.steps, limits.minutes,
                     limits.stop_at_score);
}
std::string FormatScoring(const Sweep& sweep) {
  return fmt::format("scored with {}{}\n", JsonText(sweep.evaluation),
                     sweep.drop_replay ? ", and the replay dropped" : "");
}

std::string ReadOptionalFile(const fs::path& path) {
  return fs::exists(path) ? ReadFile(path, kMaxJsonBytes) : "";
}

Json ReadOptionalJson(const fs::path& path) {
  return Json::parse(ReadOptionalFile(path), nullptr, /*allow_exceptions=*/false);
}

bool HasCheckpoint(const RunFolder& directory) {
  return fs::exists(directory.checkpoint()) || fs::exists(directory.previous_checkpoint());
}

bool IsAnyLimitRaised(const StopRule& saved, const StopRule& requested) {
  return requested.steps > saved.steps || requested.minutes > saved.minutes ||
         requested.stop_at_score > saved.stop_at_score;
}

// The run's policy would not be the one that the file describes.
void RequireLimitsNotPassed(const StopRule& saved, const StopRule& requested,
                            const RunStatus& status) {
  if (requested.steps < std::min(saved.steps, status.step)) {
    throw InputError("steps is {}, and the run has already done {}", requested.steps, status.step);
  }
  if (requested.minutes < std::min(saved.minutes, status.seconds / 60)) {
    throw InputError("minutes is {}, and the run has already taken {:.3g}", requested.minutes,
                     status.seconds / 60);
  }
}

// The metrics are newer than the status record while the run trains.
void ReadTrainingProgress(const RunFolder& directory, RunSummary& summary) {
  if (!fs::exists(directory.metrics())) return;
  try {
    const auto columns = ReadColumns(directory.metrics(), {"step", "score"});
    if (columns[0].empty()) return;
    const auto last_row = std::ranges::max_element(columns[0]) - columns[0].begin();
    summary.step = std::max<int64_t>(summary.step, std::llround(columns[0][last_row]));
    if (!std::isnan(columns[1][last_row])) summary.training_score = columns[1][last_row];
  } catch (const Error& error) {
    if (summary.cause.empty()) summary.cause = error.what();
  }
}

}  // namespace

SweepDirectory::SweepDirectory(const Sweep& sweep, const Path& path, const EnvCatalog& catalog)
    : sweep_(sweep),
      catalog_(catalog),
      path_(fs::absolute(path)),
      file_copy_path_(path_ / "jobs" / (HashText(Hash(sweep.text)) + ".toml")) {
  if (!fs::exists(path_) || HasManifest()) return;
  if (!fs::is_directory(path_)) throw InputError("{} is not a directory", path.string());
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    if (entry.path().filename() != ".lock" &&
        entry.path() != AtomicFile::PartialPath(manifest_path())) {
      throw InputError("{} is not a sweep's directory, and is not empty; give another --out",
                       path.string());
    }
  }
}

RunSummary SweepDirectory::Summarize(const SweepRun& run) const {
  RunSummary summary{run.GetName().string()};
  // A run that ends between the two checks must not count as stopped.
  const bool was_running = IsRunning(run);
  try {
    InspectRun(run, summary);
    ReadTrainingProgress(GetRunDirectory(run.GetName()), summary);
  } catch (const std::exception& error) {
    summary.state = State::kFailed;
    summary.cause = error.what();
  }
  if (was_running && summary.NeedsExecution()) summary.state = State::kRunning;
  return summary;
}

std::vector<RunSummary> SweepDirectory::SummarizeAll(std::span<const SweepRun> runs) const {
  const Json manifest = ReadOptionalJson(manifest_path());
  if (manifest.contains("format_version")) {
    RequireVersion(manifest_path().string(), manifest["format_version"].dump(), 1, kFormatVersion);
  }
  std::vector<RunSummary> summaries;
  for (const SweepRun& run : runs) summaries.push_back(Summarize(run));
  return summaries;
}

bool SweepDirectory::IsRunning(const SweepRun& run) const {
  return FileLock::IsHeld(GetLogPath(run, ".lock")) ||
         FileLock::IsHeld(GetRunDirectory(run.GetName()).lock_file());
}

// Throws if the run's files are unreadable.
void SweepDirectory::InspectRun(const SweepRun& run, RunSummary& summary) const {
  const RunFolder directory = GetRunDirectory(run.GetName());
  const RunStatus status = ReadRunStatus(directory);
  const bool started =
      HasCheckpoint(directory) || status.step > 0 || fs::exists(directory.policy());
  const Settings saved = started ? directory.SavedSettings() : Settings();
  const std::string record = ReadOptionalFile(GetRecordPath(directory));
  summary.step = status.step;
  try {
    if (saved.empty()) {
      RequireApplicable(run.config);
    } else {
      Config stored;
      OptionsOf(stored).Apply(saved);
      const Config config = ResolveRunConfig(MakeTrainRequest(run), catalog_, directory);
      RequireSameIdentity(saved, config);
      RequireLimitsNotPassed(stored.stop, config.stop, status);
      const bool finished = status.state == RunStatus::State::kFinished;
      summary.trained = finished && (!IsAnyLimitRaised(stored.stop, config.stop) ||
                                     status.step >= config.stop.steps ||
                                     record.contains(FormatLimits(config.stop)));
      if (finished && !summary.trained && !HasCheckpoint(directory)) {
        throw InputError("its replay was dropped at step {}, so its limits cannot be raised",
                         status.step);
      }
    }
  } catch (const InputError& error) {
    summary.state = State::kRefused;
    summary.cause = error.what();
    return;
  }

  const Json score = ReadOptionalJson(directory.score("final"));
  if (summary.trained && record.ends_with(FormatScoring(sweep_)) && score.is_object() &&
      score.value("policy_steps", Json()) == status.step) {
    summary.state = State::kFinished;
    if (score.value("mean", Json()).is_number()) summary.final_score = score["mean"].get<double>();
  } else if (status.state == RunStatus::State::kDiverged) {
    summary.state = State::kDiverged;
    summary.cause = status.cause;
  } else if (fs::exists(GetLogPath(run, ".failed")) || status.state == RunStatus::State::kFailed) {
    summary.state = State::kFailed;
    summary.cause = ReadOptionalFile(GetLogPath(run, ".failed"));
    if (summary.cause.empty()) summary.cause = status.cause;
  } else {
    summary.state = started ? State::kStopped : State::kWaiting;
  }
}

Names SweepDirectory::ListOmittedRuns(std::span<const SweepRun> runs) const {
  const Json manifest = ReadOptionalJson(manifest_path());
  if (!manifest.contains("runs")) return {};
  std::set<std::string> paths;
  for (const Json& entry : manifest["runs"]) {
    if (entry.contains("path") && entry["path"].is_string()) {
      paths.insert(entry["path"].get<std::string>());
    }
  }
  for (const SweepRun& run : runs) paths.erase(("runs" / run.GetName()).string());
  std::erase_if(paths, [&](const std::string& path) { return !fs::exists(path_ / path); });
  return {paths.begin(), paths.end()};
}

FileLock SweepDirectory::AcquireLock() const {
  fs::create_directories(path_);
  FileLock lock(path_ / ".lock");
  if (!lock.held()) {
    throw InputError("the sweep in {} is in use by another process", path_.string());
  }
  return lock;
}

void SweepDirectory::WriteManifest(std::span<const SweepRun> runs) const {
  Json entries = Json::array();
  for (const SweepRun& run : runs) {
    entries.push_back({{"variant", run.variant},
                       {"game", run.config.game},
                       {"seed", run.config.seed},
                       {"path", ("runs" / run.GetName()).string()}});
  }
  WriteFile(manifest_path(),
            JsonText({{"format_version", kFormatVersion}, {"runs", entries}}) + '\n');
  fs::create_directories(file_copy_path_.parent_path());
  WriteFile(file_copy_path_, sweep_.text);
  for (const SweepRun& run : runs) fs::create_directories(GetLogPath(run).parent_path());
}

fs::path SweepDirectory::GetLogPath(const SweepRun& run, const char* extension) const {
  return (path_ / "logs" / run.GetName()) += extension;
}

RunFolder SweepDirectory::GetRunDirectory(const Path& run_name) const {
  return RunFolder::Existing(path_ / "runs" / run_name);
}

Names SweepDirectory::GetRunArguments() const {
  return {"sweep", file_copy_path_.string(), "--out", path_.string(), "--run"};
}

TrainRequest SweepDirectory::MakeTrainRequest(const SweepRun& run) const {
  return {.settings = sweep_.GetGivenSettings(run.index),
          .out = GetRunDirectory(run.GetName()).path(),
          .describes_run = true};
}

// The seeds of a variant and game are one experiment, even if a default changed between them.
fs::path SweepDirectory::FindReferenceRun(const SweepRun& run) const {
  for (const int64_t seed : sweep_.seeds) {
    const RunFolder directory = GetRunDirectory(run.GetName(seed));
    try {
      if (fs::exists(directory.policy()) && !directory.SavedSettings().empty()) {
        ReadStatusRecord(directory);
        return directory.path();
      }
    } catch (const InputError&) {
      continue;  // A damaged run must not fail the others.
    }
  }
  return {};
}

bool SweepDirectory::ExecuteRun(const SweepRun& run, int threads, const RunHooks& hooks) const {
  if (!fs::exists(GetLogPath(run).parent_path())) {
    throw InputError("no sweep with this run has been started in {}; start it without --run",
                     path_.string());
  }
  // A job that Slurm is still ending may hold the lock.
  std::optional<FileLock> lock;
  for (int attempt = 0; !lock.emplace(GetLogPath(run, ".lock")).held(); ++attempt) {
    if (hooks.should_stop()) return false;
    if (attempt == 100) {
      throw InputError("the run {} is in use by another process", run.GetName().string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  fs::remove(GetLogPath(run, ".failed"));
  try {
    return TrainAndScore(run, threads, hooks);
  } catch (const std::exception& error) {
    RecordFailure(run, error.what());
    throw;
  }
}

bool SweepDirectory::TrainAndScore(const SweepRun& run, int threads, const RunHooks& hooks) const {
  RunSummary summary;
  InspectRun(run, summary);
  if (summary.state == State::kFinished) return true;
  if (summary.state == State::kRefused) throw InputError("{}", summary.cause);
  if (summary.state == State::kDiverged) throw DivergenceError("{}", summary.cause);

  const RunFolder directory = GetRunDirectory(run.GetName());
  TrainRequest request = MakeTrainRequest(run);
  request.reference_run = FindReferenceRun(run);
  if (threads > 0) {
    std::erase_if(request.settings.flags,
                  [](const auto& flag) { return FoldName(flag.first) == "threads"; });
    request.settings.flags["threads"] = std::to_string(threads);
  }
  if (!summary.trained && !Train(request, catalog_, hooks).finished) return false;
  const Config config = ResolveRunConfig(request, catalog_, directory);
  const std::string trained = "trained " + FormatLimits(config.stop);
  WriteFile(GetRecordPath(directory), trained);

  Settings flags = sweep_.evaluation;
  flags.insert(
      {{"env", config.dqn.policy.env.env}, {"threads", std::to_string(config.device.threads)}});
  if (!StoreScore(directory, "final", flags, catalog_, hooks.should_stop)) return false;
  if (ReadRunStatus(directory).best_step == 0) {
    fs::remove(directory.score("best"));  // Version 1 kept a copy of the final score there.
  } else if (LoadPolicy(directory.best_policy()).WeightsHash() ==
             LoadPolicy(directory.policy()).WeightsHash()) {
    WriteFile(directory.score("best"), ReadOptionalFile(directory.score("final")));
  } else if (!StoreScore(directory, "best", flags, catalog_, hooks.should_stop)) {
    return false;
  }
  if (sweep_.drop_replay) {
    fs::remove(directory.previous_checkpoint());
    fs::remove(directory.checkpoint());
  }
  WriteFile(GetRecordPath(directory), trained + FormatScoring(sweep_));
  return true;
}

void SweepDirectory::RecordFailure(const SweepRun& run, const std::string& cause) const {
  const Path path = GetLogPath(run, ".failed");
  if (!fs::exists(path)) WriteFile(path, cause);
}

}  // namespace dqn
