#include "dqn/run/csv_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "dqn/base/error.h"
#include "dqn/run/csv_log_reader.h"
#include "dqn/run/csv_number.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;
using RowKind = CsvLogReader::RowKind;

constexpr int kUserColumn = -1;

struct RewriteResult {
  std::vector<int> value_indices;  // As in CsvLog.
  bool was_missing = false;
  Names added_columns;
  std::string backup_reason;  // Empty if the rewrite needs no backup.
};

template <class Cells>
std::string FormatTextRow(const Cells& cells) {
  std::string row;
  for (const std::string_view cell : cells) {
    AppendCsvCell(row, cell);
    row += ',';
  }
  row.back() = '\n';
  return row;
}

fs::path FindUnusedBackupPath(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path backup_path = fmt::format("{}.{}.bak", path.string(), number);
    if (!fs::exists(fs::symlink_status(backup_path))) return backup_path;
  }
}

// Streams an existing log to `write`, in the form that the constructor of CsvLog describes.
class LogRewriter {
 public:
  // `names` starts with "step".
  LogRewriter(const fs::path& path, const Names& names, std::function<void(std::string_view)> write)
      : reader_(path, names), write_(std::move(write)), header_size_(reader_.header().size()) {
    result_.value_indices.assign(header_size_, kUserColumn);
    for (int column = 0; column < std::ssize(names); ++column) {
      if (const std::optional<size_t> index = reader_.cell_indices()[column]) {
        result_.value_indices[*index] = column;
        if (names[column] == "seconds") seconds_column_ = column;
      } else {
        result_.value_indices.push_back(column);
        result_.added_columns.push_back(names[column]);
      }
    }
  }

  RewriteResult Rewrite(int64_t last_step, const TrainerStepRange& trainer_steps) {
    WriteHeader();
    bool has_removed_row = false;
    bool may_lose_user_row = false;
    while (reader_.ReadRow()) {
      if (reader_.row_kind() == RowKind::kAnnotation) {
        WriteRow(Content::kText);
        continue;
      }
      if (std::isnan(reader_.step())) continue;  // A crash cut the trainer's row before this cell.
      const auto step = static_cast<int64_t>(reader_.step());
      if (step <= last_step || step < trainer_steps.checkpoint_step || IsUntimed() ||
          (step == trainer_steps.checkpoint_step && HasUserCells())) {
        // The trainer's rows after the checkpoint come last, unless someone has edited the log.
        may_lose_user_row |= has_removed_row;
        WriteRow(Content::kValues);
        continue;
      }
      has_removed_row = true;
      may_lose_user_row |= step > trainer_steps.max_written_step;
      if (HasUserCells()) {
        may_lose_user_row = true;
        WriteRow(Content::kStepOnly);
      }
    }
    if (may_lose_user_row) {
      result_.backup_reason =
          fmt::format("was edited, and the run replaces its values after step {}", last_step);
    } else if (!reader_.has_trainer_dialect()) {
      result_.backup_reason = "is converted to UTF-8 with commas and decimal points";
    }
    return result_;
  }

 private:
  // What a row gets in the trainer's columns. The user's columns are always copied.
  enum class Content { kText, kValues, kStepOnly };

  // The trainer gives each of its rows the seconds.
  bool IsUntimed() const {
    return seconds_column_ && reader_.row_kind() == RowKind::kData &&
           std::isnan(reader_.values()[*seconds_column_]);
  }

  bool HasUserCells() const {
    for (size_t index = 0; index < reader_.cells().size(); ++index) {
      const bool is_user_cell =
          index >= header_size_ || result_.value_indices[index] == kUserColumn;
      if (is_user_cell && !reader_.cells()[index].empty()) return true;
    }
    return false;
  }

  void WriteHeader() {
    for (const Names& row : reader_.title_rows()) {
      const bool is_delimiter_hint = row.size() <= 2 && FoldName(row[0]) == "sep=";  // For Excel.
      write_(is_delimiter_hint ? "sep=,\n" : FormatTextRow(row));
    }
    Names header = reader_.header();
    header.append_range(result_.added_columns);
    write_(FormatTextRow(header));
  }

  void WriteRow(Content content) {
    const std::span<const std::string_view> cells = reader_.cells();
    row_.clear();
    for (size_t index = 0; index < std::max(header_size_, cells.size()); ++index) {
      const int column = index < header_size_ ? result_.value_indices[index] : kUserColumn;
      const bool is_value = column != kUserColumn && content != Content::kText;
      if (is_value && content == Content::kStepOnly && column != 0) {
        // The cell stays empty.
      } else if (is_value && !std::isnan(reader_.values()[column])) {
        AppendCsvNumber(row_, reader_.values()[column]);
      } else if (index < cells.size()) {
        AppendCsvCell(row_, cells[index]);
      }
      // Cells beyond the header move right, so that an added column does not name them.
      row_.append(index + 1 == header_size_ ? 1 + result_.added_columns.size() : 1, ',');
    }
    row_.back() = '\n';
    write_(row_);
  }

  CsvLogReader reader_;
  std::function<void(std::string_view)> write_;
  size_t header_size_;
  std::optional<int> seconds_column_;
  RewriteResult result_;
  std::string row_;
};

RewriteResult RewriteLog(const fs::path& path, Names columns, int64_t last_step,
                         const TrainerStepRange& trainer_steps,
                         const std::function<void(std::string_view)>& write) {
  columns.insert(columns.begin(), "step");
  if (HasCsvContent(path)) {
    return LogRewriter(path, columns, write).Rewrite(last_step, trainer_steps);
  }
  write(FormatTextRow(columns));
  RewriteResult result;
  result.was_missing = true;
  result.value_indices.resize(columns.size());
  std::ranges::iota(result.value_indices, 0);
  return result;
}

std::vector<int> ReplaceLog(const Directory& parent, const fs::path& path, const Names& columns,
                            int64_t last_step, const TrainerStepRange& trainer_steps) {
  AtomicFile file(fs::is_symlink(path) ? fs::weakly_canonical(path) : path);
  RewriteResult result = RewriteLog(path, columns, last_step, trainer_steps,
                                    [&](std::string_view row) { file.Write(row); });
  const fs::path current = parent.GetCurrentPath() / path.filename();
  if (!result.backup_reason.empty()) fs::copy_file(current, FindUnusedBackupPath(current));
  file.Commit();
  return std::move(result.value_indices);
}

}  // namespace

CsvLog::CsvLog(const fs::path& path, const Names& columns, int64_t last_step,
               const TrainerStepRange& trainer_steps)
    : parent_(path.parent_path()),
      value_indices_(ReplaceLog(parent_, path, columns, last_step, trainer_steps)),
      file_(parent_, path, OutputFile::Mode::kAppend) {}

Names CsvLog::Check(const fs::path& path, const Names& columns, int64_t last_step,
                    const TrainerStepRange& trainer_steps) {
  const RewriteResult result =
      RewriteLog(path, columns, last_step, trainer_steps, [](std::string_view /*row*/) {});
  Names messages;
  if (result.was_missing && trainer_steps.checkpoint_step > 0) {
    messages.push_back(
        fmt::format("{} is missing or empty, so it will lack the rows up to step {}.",
                    path.string(), trainer_steps.checkpoint_step));
  }
  if (!result.added_columns.empty()) {
    messages.push_back(
        fmt::format("{} gains these columns, which are empty in its earlier rows: {}.",
                    path.string(), fmt::join(result.added_columns, ", ")));
  }
  if (!result.backup_reason.empty()) {
    messages.push_back(fmt::format("{} {}. The original is kept as {}.", path.string(),
                                   result.backup_reason, FindUnusedBackupPath(path).string()));
  }
  return messages;
}

void CsvLog::Append(int64_t step, const std::vector<double>& values) {
  std::string row;
  for (const int index : value_indices_) {
    if (index == 0) row += std::to_string(step);
    if (index > 0) AppendCsvNumber(row, values[index - 1]);
    row += ',';
  }
  row.back() = '\n';
  file_.Write(row);
  file_.Flush();
}

void ForEachLogRow(const fs::path& path, const Names& columns,
                   const std::function<void(int64_t step, std::span<const double> values)>& visit) {
  if (!HasCsvContent(path)) return;
  CsvLogReader reader(path, columns);
  size_t last_index = reader.step_index();
  for (const std::optional<size_t>& index : reader.cell_indices()) {
    last_index = std::max(last_index, index.value_or(0));
  }
  while (reader.ReadRow()) {
    if (reader.row_kind() == RowKind::kAnnotation) continue;
    if (reader.row_kind() == RowKind::kIncomplete && last_index + 1 >= reader.cells().size()) break;
    visit(static_cast<int64_t>(reader.step()), reader.values());
  }
}

std::vector<std::vector<double>> ReadColumns(const fs::path& path, const Names& columns) {
  if (!fs::exists(path)) throw InputError("{} is missing", path.string());
  std::vector<std::vector<double>> table(columns.size());
  std::vector<int64_t> steps;
  ForEachLogRow(path, columns, [&](int64_t step, std::span<const double> values) {
    steps.push_back(step);
    for (size_t column = 0; column < table.size(); ++column) {
      table[column].push_back(values[column]);
    }
  });
  if (std::ranges::is_sorted(steps)) return table;

  std::vector<size_t> order(steps.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](size_t row) { return steps[row]; });
  for (std::vector<double>& values : table) {
    std::vector<double> sorted;
    for (const size_t row : order) sorted.push_back(values[row]);
    values = std::move(sorted);
  }
  return table;
}

}  // namespace dqn
