#include "dqn/run/csv_log_reader.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "dqn/base/error.h"
#include "dqn/run/csv_number.h"

namespace dqn {
namespace {

using Cells = std::span<const std::string_view>;

constexpr std::string_view kDelimiters = ",;\t|";
constexpr size_t kMaxTitleRows = 100;
constexpr double kMaxStep = 9e18;

std::string_view GetCell(Cells cells, size_t index) {
  return index < cells.size() ? cells[index] : "";
}

// Text such as "Mean" or "# a note", unlike a damaged number or a spreadsheet's "#VALUE!".
bool IsLabel(std::string_view cell) {
  const bool is_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'));
  return !is_error && !cell.starts_with("##") && !ParseCsvNumber(cell, '.') &&
         std::ranges::all_of(cell, [](char c) { return c >= ' ' && (c < '0' || c > '9'); });
}

}  // namespace

CsvLogReader::CsvLogReader(std::filesystem::path path, Names columns)
    : path_(std::move(path)), columns_(std::move(columns)), values_(columns_.size()) {
  FindHeader();
  MatchColumns();
  DetectDecimalMark();
  reader_ = OpenAfterHeader();
  previous_cell_count_ = header_.size();
}

bool CsvLogReader::has_trainer_dialect() const {
  return !reader_->is_utf16() && delimiter_ == ',' && decimal_mark_ == '.';
}

// A second known name tells the header from a title row such as "step, 800".
bool CsvLogReader::IsHeader(Cells cells) const {
  const auto is_step = [](std::string_view cell) { return FoldName(cell) == "step"; };
  return std::ranges::any_of(cells, is_step) &&
         std::ranges::any_of(cells, [&](std::string_view cell) {
           return !is_step(cell) &&
                  (FindName(cell, {"seconds", "score"}) || FindName(cell, columns_));
         });
}

void CsvLogReader::FindHeader() {
  for (const char delimiter : kDelimiters) {
    CsvReader reader(path_, delimiter, CsvReader::Quoting::kLenient);
    title_rows_.clear();
    while (title_rows_.size() <= kMaxTitleRows && reader.ReadRow()) {
      Names cells(reader.cells().begin(), reader.cells().end());
      if (IsHeader(reader.cells())) {
        delimiter_ = delimiter;
        header_ = std::move(cells);
        header_line_number_ = reader.line_number();
        return;
      }
      title_rows_.push_back(std::move(cells));
    }
  }
  Fail(1,
       "expected a header that names the column 'step', and 'seconds' or 'score', separated by "
       "commas, semicolons or tabs");
}

// Exact names go first, since folding gives action_1_11 and action_11_1 the same name.
void CsvLogReader::MatchColumns() {
  Names names = columns_;
  const size_t step_column = std::ranges::find(names, "step") - names.begin();
  if (step_column == names.size()) names.emplace_back("step");
  cell_indices_.resize(names.size());
  std::vector<bool> is_matched(header_.size());
  for (const bool fold : {false, true}) {
    const auto make_key = [&](const std::string& name) { return fold ? FoldName(name) : name; };
    std::multimap<std::string, size_t> unmatched;
    for (size_t index = 0; index < header_.size(); ++index) {
      if (!is_matched[index]) unmatched.emplace(make_key(header_[index]), index);
    }
    Names matched_names;
    for (size_t column = 0; column < names.size(); ++column) {
      const std::string key = make_key(names[column]);
      if (cell_indices_[column] || !unmatched.contains(key)) continue;
      const size_t index = unmatched.extract(unmatched.lower_bound(key)).mapped();
      cell_indices_[column] = index;
      is_matched[index] = true;
      matched_names.push_back(names[column]);
    }
    for (const std::string& name : matched_names) {
      if (!unmatched.contains(make_key(name))) continue;
      Fail(header_line_number_, fmt::format("two columns are named {}; rename one", Quoted(name)));
    }
  }
  step_index_ = *cell_indices_[step_column];
  cell_indices_.resize(columns_.size());
}

CsvReader CsvLogReader::OpenAfterHeader() const {
  CsvReader reader(path_, delimiter_, CsvReader::Quoting::kStrict);
  while (reader.line_number() < header_line_number_ && reader.ReadRow()) {
  }
  return reader;
}

// The first number that only one decimal mark can explain decides, which is usually in the first
// row. If every mark is like that of 1.234, then a step is whole, and seconds have three decimals.
void CsvLogReader::DetectDecimalMark() {
  const std::optional<size_t> seconds_index = FindName("seconds", header_);
  std::vector<size_t> indices = {step_index_, seconds_index.value_or(step_index_)};
  for (const std::optional<size_t>& index : cell_indices_) {
    if (index) indices.push_back(*index);
  }
  std::optional<char> mark_from_step;
  std::optional<char> mark_from_seconds;
  std::optional<std::pair<int64_t, std::string>> ambiguous_cell;
  for (CsvReader reader = OpenAfterHeader(); reader.ReadRow();) {
    if (IsLabel(GetCell(reader.cells(), step_index_))) continue;
    for (const size_t index : indices) {
      const std::string_view cell = GetCell(reader.cells(), index);
      if (!cell.contains('.') && !cell.contains(',')) continue;
      const bool fits_point = ParseCsvNumber(cell, '.').has_value();
      const bool fits_comma = ParseCsvNumber(cell, ',').has_value();
      if (fits_point != fits_comma) {
        decimal_mark_ = fits_point ? '.' : ',';
        decimal_mark_line_number_ = reader.line_number();
        return;
      }
      if (!fits_point) continue;
      if (index == step_index_) {
        mark_from_step = cell.contains('.') ? ',' : '.';
      } else if (index == seconds_index) {
        mark_from_seconds = cell.contains('.') ? '.' : ',';
      } else if (!ambiguous_cell && (delimiter_ != ',' || cell.contains(','))) {
        ambiguous_cell.emplace(reader.line_number(), cell);
      }
    }
  }
  if (ambiguous_cell && !mark_from_step && !mark_from_seconds) {
    Fail(ambiguous_cell->first,
         fmt::format("{} is ambiguous: no number in the file shows whether its mark separates "
                     "decimals or thousands. Save the file with commas between the cells, decimal "
                     "points, and no thousands separators",
                     Quoted(ambiguous_cell->second)));
  }
  decimal_mark_ = mark_from_step.value_or(mark_from_seconds.value_or('.'));
}

// A row that merely lacks its line end, as some editors leave it, has all its cells.
bool CsvLogReader::IsIncomplete() const {
  return !reader_->has_line_end() && has_trainer_dialect() &&
         cells().size() < previous_cell_count_ &&
         std::ranges::all_of(
             cells(),
             [](std::string_view cell) {
               return cell.find_first_not_of("0123456789.+-einf") == std::string_view::npos;
             });
}

double CsvLogReader::ParseCell(size_t index) const {
  const size_t complete_cell_count = cells().size() - (row_kind_ == RowKind::kIncomplete ? 1 : 0);
  if (index >= complete_cell_count) return NAN;
  const std::string_view cell = cells()[index];
  if (const std::optional<double> value = ParseCsvNumber(cell, decimal_mark_)) return *value;
  const bool fits_other_mark = ParseCsvNumber(cell, decimal_mark_ == '.' ? ',' : '.').has_value();
  Fail(reader_->line_number(),
       fits_other_mark
           ? fmt::format("{}, in column {}, has another decimal mark than line {}; use one mark",
                         Quoted(cell), Quoted(header_[index]), decimal_mark_line_number_)
           : fmt::format("{} is not a number, in column {}; correct the cell or empty it",
                         Quoted(cell), Quoted(header_[index])));
}

bool CsvLogReader::ReadRow() {
  if (!reader_->ReadRow()) return false;
  const int64_t line_number = reader_->line_number();
  const std::string_view step_cell = GetCell(cells(), step_index_);
  row_kind_ = IsIncomplete() ? RowKind::kIncomplete : RowKind::kData;

  const std::optional<double> step = ParseCsvNumber(step_cell, decimal_mark_);
  if (row_kind_ == RowKind::kData && (!step || std::isnan(*step))) {
    if (IsHeader(cells()) && !std::ranges::equal(cells(), header_)) {
      Fail(line_number, fmt::format("a second header differs from that of line {}; give all rows "
                                    "the same columns",
                                    header_line_number_));
    }
    const auto holds_number = [&](size_t index) {
      return index != step_index_ &&
             !std::isnan(ParseCsvNumber(GetCell(cells(), index), decimal_mark_).value_or(NAN));
    };
    if (IsLabel(step_cell) || std::ranges::none_of(cell_indices_, [&](const auto& index) {
          return index && holds_number(*index);
        })) {
      row_kind_ = RowKind::kAnnotation;
      return true;
    }
    Fail(line_number,
         fmt::format("the row has values, but its step, {}, is not a number. Restore the step, or "
                     "write a label such as 'mean' there if the row is a summary",
                     Quoted(step_cell)));
  }

  step_ = ParseCell(step_index_);
  if (!std::isnan(step_) && (step_ < 0 || step_ > kMaxStep || step_ != std::floor(step_))) {
    Fail(line_number,
         fmt::format("the step must be a whole number from 0, not {}", Quoted(step_cell)));
  }
  // Unquoted decimal commas, or thousands separators, split a number and shift the later cells.
  if (const std::string_view surplus = GetCell(cells(), header_.size());
      !std::isnan(ParseCsvNumber(surplus, decimal_mark_).value_or(NAN))) {
    Fail(line_number,
         fmt::format("the row has {} cells and the header {}, so the values may be shifted; name "
                     "the extra column, or quote the numbers that contain the delimiter",
                     cells().size(), header_.size()));
  }
  for (size_t column = 0; column < values_.size(); ++column) {
    values_[column] = cell_indices_[column] ? ParseCell(*cell_indices_[column]) : NAN;
  }
  previous_cell_count_ = std::min(cells().size(), header_.size());
  return true;
}

void CsvLogReader::Fail(int64_t line_number, std::string_view reason) const {
  throw InputError("{}, line {}: {}", path_.string(), line_number, reason);
}

}  // namespace dqn
