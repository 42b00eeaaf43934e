#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "dqn/base/file.h"
#include "dqn/base/names.h"

namespace dqn {

// What a resume knows about the steps of the rows that the trainer may have left in a log.
struct TrainerStepRange {
  int64_t checkpoint_step = 0;
  int64_t max_written_step = std::numeric_limits<int64_t>::max();
};

// A table of numbers that grows as a run does. It has a column `step`, besides `columns`.
class CsvLog {
 public:
  // Creates the log, or rewrites it as comma-separated UTF-8 without the trainer's rows after
  // `last_step`, which a resumed run is about to write again. The user's rows and columns stay, in
  // their order, and missing columns are added. If the log had another dialect, or a removed row
  // may be the user's, the original is kept as a backup.
  CsvLog(const std::filesystem::path& path, const Names& columns, int64_t last_step,
         const TrainerStepRange& trainer_steps = {});

  // A dry run of the constructor: throws its InputErrors, and returns messages for the user.
  static Names Check(const std::filesystem::path& path, const Names& columns, int64_t last_step,
                     const TrainerStepRange& trainer_steps);

  // One value for each of `columns`. NaN leaves its cell empty.
  void Append(int64_t step, const std::vector<double>& values);

  void Sync() { file_.Sync(); }

 private:
  Directory parent_;  // It may be moved while a long log is rewritten.
  // For each cell of a row: 0 for the step, 1 + the index in `columns`, or -1 for a user's column.
  std::vector<int> value_indices_;
  OutputFile file_;
};

// Streams the rows of a log that have a step, in the file's order. A missing log has none.
void ForEachLogRow(const std::filesystem::path& path, const Names& columns,
                   const std::function<void(int64_t step, std::span<const double> values)>& visit);

// These columns of a log, [column][row], in the order of the steps. An empty cell is NaN, as is all
// of a column that the log lacks. A last row that is still being written is left out.
std::vector<std::vector<double>> ReadColumns(const std::filesystem::path& path,
                                             const Names& columns);

}  // namespace dqn
