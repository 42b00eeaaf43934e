#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace dqn {

// Streams the rows of a delimited text file through libcsv, in constant memory. Lines may end in
// LF, CRLF or CR. A byte-order mark selects UTF-16; other bytes pass through unchanged.
class CsvReader {
 public:
  // A stray quote can swallow the rows after it, so kStrict rejects one.
  enum class Quoting { kStrict, kLenient };

  // This and ReadRow throw an InputError that names the file.
  CsvReader(std::filesystem::path path, char delimiter, Quoting quoting);

  // Advances to the next row that has a non-empty cell. Returns false at the end of the file.
  bool ReadRow();

  // Valid until the next ReadRow.
  std::span<const std::string_view> cells() const { return cells_; }

  int64_t line_number() const { return row_line_number_; }  // Where the row starts, from 1.
  bool has_line_end() const { return has_line_end_; }
  bool is_utf16() const { return decoder_ != nullptr; }

 private:
  static void OnCell(void* text, size_t size, void* reader);
  static void OnRowEnd(int terminator, void* reader);

  bool ReadBlock();
  bool ParseRow();
  [[noreturn]] void Fail(std::string_view reason) const;

  std::filesystem::path path_;
  std::ifstream file_;
  std::unique_ptr<csv_parser, void (*)(csv_parser*)> parser_;
  std::unique_ptr<void, int (*)(void*)> decoder_;  // An iconv_t.
  std::string undecoded_;
  std::string block_;
  size_t block_offset_ = 0;
  char last_byte_ = 0;
  int64_t next_line_number_ = 1;

  std::string row_text_;  // The row's cells, concatenated.
  std::vector<size_t> cell_ends_;
  std::vector<std::string_view> cells_;
  int64_t row_line_number_ = 0;
  bool is_row_complete_ = false;
  bool has_line_end_ = false;
};

// False for a file that does not exist, or that has only blank rows.
bool HasCsvContent(const std::filesystem::path& path);

// Appends `text` as one cell of a comma-separated row, in quotes if it needs them.
void AppendCsvCell(std::string& row, std::string_view text);

}  // namespace dqn
