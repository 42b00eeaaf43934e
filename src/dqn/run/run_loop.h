// The loop around an agent: when to log, evaluate, save and stop.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "dqn/agent/agent.h"
#include "dqn/base/stopwatch.h"
#include "dqn/run/checkpoint.h"
#include "dqn/run/folder.h"
#include "dqn/run/memory_guard.h"
#include "dqn/run/progress.h"
#include "dqn/run/run_logs.h"
#include "dqn/run/run_status.h"

namespace dqn {

// All of it must outlive the loop.
struct RunContext {
  const Config& config;
  const RunFolder& folder;
  const EnvFactory& make_env;
  ThreadPool& pool;
  const RunHooks& hooks;
  const Stopwatch& clock;  // Started with this invocation.
  const Names& overrides;  // For the status record.
};

class RunLoop {
 public:
  RunLoop(const RunContext& context, Agent& agent);

  // Call one of these first.
  void Start();
  void Resume();

  // Whether the run has reached a limit, and has nothing left to do.
  bool Finished() const;

  // Throws an InputError if a resumed run's logs cannot be continued. Writes nothing.
  void CheckLogs();

  void RecordStatus(RunStatus::State state, const std::string& cause = "") const;

  // Until it is finished or asked to stop. Either way the run is saved.
  void Run();

  Progress progress() const;

 private:
  // The point from which speed is measured.
  struct Lap {
    int64_t steps = 0;
    double seconds = 0;
    bool warming_up = true;
  };

  struct Save {
    double at_seconds = 0;
    double took_seconds = 0;
    int64_t replay_bytes = 0;
  };

  int64_t steps() const { return agent_.status().steps; }
  double seconds() const { return earlier_seconds_ + context_.clock.seconds(); }
  std::optional<double> Score() const;
  bool EvaluationDue() const;

  bool OutOfTime(double seconds) const { return seconds >= context_.config.stop.minutes * 60; }

  RunLogs::Tables DescribeLogs();
  void RunRounds();
  void RecordFailure(RunStatus::State state, const std::exception& error) const;
  void Advance();
  void PlayRound();
  Metrics Measure();
  void LogMetrics();
  void EvaluatePolicy();
  void SaveAll();
  void NoteSave(double took_seconds);
  bool SaveDue() const;
  void State(Archive& archive);

  RunContext context_;
  Agent& agent_;
  Checkpoints checkpoints_;
  MemoryGuard memory_;
  std::optional<RunLogs> logs_;
  Save last_save_;
  double saving_seconds_ = 0;
  double earlier_seconds_ = 0;  // The run's time, less the clock's.
  bool resumed_ = false;
  int64_t max_written_step_ = 0;  // Of the rows that earlier invocations logged.
  Lap lap_;
  double steps_per_second_ = 0;

  double seconds_ = 0;  // At the last round, evaluation or save.
  int64_t games_ = 0;
  std::vector<double> recent_scores_;
  int64_t logged_step_ = 0;
  int64_t evaluated_step_ = 0;
  double last_score_ = NAN;  // Of the periodic evaluations.
  double best_score_ = -kInfinity;
  int64_t best_step_ = 0;
};

}  // namespace dqn
