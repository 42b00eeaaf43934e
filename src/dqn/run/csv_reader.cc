#include "dqn/run/csv_reader.h"

#include <csv.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "dqn/base/error.h"

namespace dqn {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr size_t kMaxRowBytes = 1 << 23;

void DeleteParser(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

}  // namespace

CsvReader::CsvReader(std::filesystem::path path, char delimiter, Quoting quoting)
    : path_(std::move(path)),
      file_(path_, std::ios::binary),
      parser_(new csv_parser, DeleteParser),
      decoder_(nullptr, iconv_close) {
  csv_init(parser_.get(),
           CSV_REPALL_NL | (quoting == Quoting::kStrict ? CSV_STRICT | CSV_STRICT_FINI : 0));
  csv_set_delim(parser_.get(), delimiter);

  ReadBlock();
  if (block_.starts_with("\xEF\xBB\xBF")) block_offset_ = 3;
  if (block_.starts_with("\xFF\xFE") || block_.starts_with("\xFE\xFF")) {
    void* const decoder = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<intptr_t>(decoder) == -1) Fail("iconv cannot decode UTF-16 here");
    decoder_.reset(decoder);
    undecoded_ = std::exchange(block_, {});
  }
}

bool CsvReader::ReadBlock() {
  block_.resize(kBlockBytes);
  file_.read(block_.data(), kBlockBytes);
  if (!file_ && !file_.eof()) {
    throw InputError("cannot read {}: {}", path_.string(), std::generic_category().message(errno));
  }
  block_.resize(file_.gcount());
  block_offset_ = 0;
  if (!decoder_) return !block_.empty();

  undecoded_ += block_;
  block_.resize(2 * undecoded_.size());
  char* input = undecoded_.data();
  char* output = block_.data();
  size_t input_bytes = undecoded_.size();
  size_t free_bytes = block_.size();
  iconv(decoder_.get(), &input, &input_bytes, &output, &free_bytes);
  block_.resize(block_.size() - free_bytes);
  // What remains is a character that spans two blocks, or an invalid one that starts the next call.
  undecoded_.erase(0, undecoded_.size() - input_bytes);
  if (block_.empty() && !undecoded_.empty()) Fail("the text is not valid UTF-16");
  return !block_.empty();
}

void CsvReader::OnCell(void* text, size_t size, void* reader) {
  auto& self = *static_cast<CsvReader*>(reader);
  std::string_view cell(static_cast<const char*>(text), size);
  // After a power failure, a file system may fill the unwritten end of a file with zeros.
  while (cell.ends_with('\0')) cell.remove_suffix(1);
  self.row_text_ += cell;
  self.cell_ends_.push_back(self.row_text_.size());
}

void CsvReader::OnRowEnd(int terminator, void* reader) {
  auto& self = *static_cast<CsvReader*>(reader);
  self.is_row_complete_ = true;
  self.has_line_end_ = terminator != -1;
}

// libcsv gets one line at a time, so that it never reports a second row.
bool CsvReader::ParseRow() {
  row_text_.clear();
  cell_ends_.clear();
  is_row_complete_ = false;
  row_line_number_ = next_line_number_;
  for (size_t row_bytes = 0; !is_row_complete_;) {
    if (block_offset_ == block_.size() && !ReadBlock()) {
      if (csv_fini(parser_.get(), OnCell, OnRowEnd, this) != 0) Fail("a quote is never closed");
      return is_row_complete_;
    }
    const char* const begin = block_.data() + block_offset_;
    const char* const block_end = block_.data() + block_.size();
    const char* end = std::find_if(begin, block_end, [](char c) { return c == '\n' || c == '\r'; });
    if (end != block_end) {
      const bool completes_crlf = *end == '\n' && end == begin && last_byte_ == '\r';
      if (!completes_crlf) ++next_line_number_;
      ++end;
    }
    const size_t size = end - begin;
    if (csv_parse(parser_.get(), begin, size, OnCell, OnRowEnd, this) != size) {
      Fail("a quote is misplaced; put the whole cell in quotes, and double the quotes inside it");
    }
    last_byte_ = end[-1];
    block_offset_ += size;
    row_bytes += size;
    if (row_bytes > kMaxRowBytes) Fail(fmt::format("the row exceeds {} bytes", kMaxRowBytes));
  }
  return true;
}

bool CsvReader::ReadRow() {
  do {
    if (!ParseRow()) return false;
  } while (row_text_.empty());
  cells_.clear();
  size_t begin = 0;
  for (const size_t end : cell_ends_) {
    cells_.emplace_back(row_text_.data() + begin, end - begin);
    begin = end;
  }
  return true;
}

void CsvReader::Fail(std::string_view reason) const {
  throw InputError("{}, line {}: {}", path_.string(), row_line_number_, reason);
}

bool HasCsvContent(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) return false;
  return CsvReader(path, ',', CsvReader::Quoting::kLenient).ReadRow();
}

void AppendCsvCell(std::string& row, std::string_view text) {
  if (text.find_first_of(",\"\r\n\t") == std::string_view::npos && !text.starts_with(' ') &&
      !text.ends_with(' ')) {
    row += text;
    return;
  }
  const size_t offset = row.size();
  row.resize(offset + csv_write(nullptr, 0, text.data(), text.size()));
  csv_write(row.data() + offset, row.size() - offset, text.data(), text.size());
}

}  // namespace dqn
