#pragma once

#include <array>
#include <functional>
#include <optional>

#include "dqn/agent/agent.h"
#include "dqn/run/csv_log.h"
#include "dqn/run/event_log.h"
#include "dqn/run/folder.h"

namespace dqn {

// A run's three tables. Each row goes to a CSV file, which is the record, and to TensorBoard.
class RunLogs {
 public:
  enum Table { kEpisodes, kMetrics, kEvaluations };

  struct Start {
    Names columns;      // After the step and the seconds.
    int64_t last_step;  // Later rows are dropped.
  };

  using Tables = std::array<Start, 3>;

  // Before a resume writes anything: throws an InputError if the logs cannot be continued, and
  // otherwise says what the constructor will change. Returns its `max_written_step`.
  static int64_t Check(const RunFolder& directory, const Tables& tables,
                       const std::function<void(const std::string&)>& on_message);

  // `seconds` is how long the run has taken so far. A row after `max_written_step` is the user's.
  RunLogs(const RunFolder& directory, const Tables& tables, double seconds,
          int64_t max_written_step = TrainerStepRange().max_written_step);

  void Append(Table table, int64_t step, double seconds, std::vector<double> values);
  void Sync();

 private:
  double start_unix_seconds_;  // As if the run had never been stopped.
  std::optional<EventLog> events_;
  std::vector<CsvLog> files_;
  std::vector<Names> tags_;
};

}  // namespace dqn
