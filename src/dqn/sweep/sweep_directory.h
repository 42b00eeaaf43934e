// A sweep's output directory: where its runs are, how far each has got, and how one is executed.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "dqn/run/run_status.h"
#include "dqn/run/train.h"
#include "dqn/sweep/run_summary.h"
#include "dqn/sweep/sweep_file.h"

namespace dqn {

class SweepDirectory {
 public:
  using Path = std::filesystem::path;

  // Writes nothing. Throws an InputError unless the directory is absent, empty, or a sweep's.
  SweepDirectory(const Sweep& sweep, const Path& path, const EnvCatalog& catalog);

  // These need no write access, and report a run whose files are unreadable as failed.
  RunSummary Summarize(const SweepRun& run) const;
  std::vector<RunSummary> SummarizeAll(std::span<const SweepRun> runs) const;
  bool IsRunning(const SweepRun& run) const;

  // The stored runs that the manifest lists and `runs` does not, as after a variant is renamed.
  Names ListOmittedRuns(std::span<const SweepRun> runs) const;

  // Creates the directory if need be. Throws an InputError if another process has the lock.
  [[nodiscard]] FileLock AcquireLock() const;

  // Lists the runs for `dqn report`, and keeps a copy of the file that later edits cannot reach.
  // The caller must hold the lock.
  void WriteManifest(std::span<const SweepRun> runs) const;

  // The arguments that make the dqn command execute one run, whose index must follow.
  Names GetRunArguments() const;

  // Trains, evaluates, and drops the replay if asked. False if it was stopped, and saved.
  bool ExecuteRun(const SweepRun& run, int threads, const RunHooks& hooks) const;

  void RecordFailure(const SweepRun& run, const std::string& cause) const;

  const Sweep& sweep() const { return sweep_; }
  const Path& path() const { return path_; }
  bool HasManifest() const { return exists(manifest_path()); }
  Path GetLogPath(const SweepRun& run, const char* extension = ".log") const;

 private:
  Path manifest_path() const { return path_ / "sweep.json"; }
  RunFolder GetRunDirectory(const Path& run_name) const;
  TrainRequest MakeTrainRequest(const SweepRun& run) const;
  Path FindReferenceRun(const SweepRun& run) const;
  void InspectRun(const SweepRun& run, RunSummary& summary) const;
  bool TrainAndScore(const SweepRun& run, int threads, const RunHooks& hooks) const;

  const Sweep& sweep_;
  const EnvCatalog& catalog_;
  Path path_;
  Path file_copy_path_;
};

}  // namespace dqn
