#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "dqn/base/names.h"
#include "dqn/run/csv_reader.h"

namespace dqn {

// Streams a run's log by column name, as the trainer wrote it or as a spreadsheet saved it again.
// Whatever it cannot read without ambiguity is an InputError that names the file and the line.
class CsvLogReader {
 public:
  enum class RowKind {
    kData,
    kAnnotation,  // A user's row that has no step: a note, units or a labelled summary.
    kIncomplete,  // The last row, cut short by a crash or still being written.
  };

  // Only `step` and `columns` must hold numbers. Names match in any case, and with spaces.
  CsvLogReader(std::filesystem::path path, Names columns);

  const std::vector<Names>& title_rows() const { return title_rows_; }  // Above the header.
  const Names& header() const { return header_; }
  size_t step_index() const { return step_index_; }

  // The index in the header of each of `columns`, if the log has that column.
  const std::vector<std::optional<size_t>>& cell_indices() const { return cell_indices_; }

  // Whether the encoding, the delimiter and the decimal mark are the trainer's.
  bool has_trainer_dialect() const;

  bool ReadRow();  // Returns false at the end of the file.

  RowKind row_kind() const { return row_kind_; }
  std::span<const std::string_view> cells() const { return reader_->cells(); }

  // Of a data row, or of the cells that an incomplete row has in full. NaN where there is none.
  double step() const { return step_; }
  std::span<const double> values() const { return values_; }  // One for each of `columns`.

 private:
  bool IsHeader(std::span<const std::string_view> cells) const;
  void FindHeader();
  void MatchColumns();
  CsvReader OpenAfterHeader() const;
  void DetectDecimalMark();
  bool IsIncomplete() const;
  double ParseCell(size_t index) const;
  [[noreturn]] void Fail(int64_t line_number, std::string_view reason) const;

  std::filesystem::path path_;
  Names columns_;
  char delimiter_ = ',';
  char decimal_mark_ = '.';
  int64_t decimal_mark_line_number_ = 0;  // The line that shows it, or 0.
  std::vector<Names> title_rows_;
  Names header_;
  int64_t header_line_number_ = 0;
  size_t step_index_ = 0;
  std::vector<std::optional<size_t>> cell_indices_;

  std::optional<CsvReader> reader_;
  size_t previous_cell_count_ = 0;
  RowKind row_kind_ = RowKind::kData;
  double step_ = 0;
  std::vector<double> values_;
};

}  // namespace dqn
