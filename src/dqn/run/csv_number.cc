#include "dqn/run/csv_number.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>

#include "dqn/base/names.h"

namespace dqn {
namespace {

using namespace std::string_view_literals;

// As FoldName gives them: it also turns a lone "-" into "".
constexpr std::array kMissingMarkers = {""sv, "na"sv, "n/a"sv, "#n/a"sv, "null"sv, "none"sv};
constexpr std::string_view kUnicodeMinus = "\u2212";

std::optional<double> ParsePlainNumber(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// "\xA0" is the no-break space of Windows code pages.
bool ConsumeThousandsSeparator(std::string_view& text, char decimal_mark) {
  const std::array separators = {decimal_mark == '.' ? ","sv : "."sv,
                                 " "sv,
                                 "'"sv,
                                 "\u00A0"sv,
                                 "\u202F"sv,
                                 "\u2019"sv,
                                 "\xA0"sv};
  return std::ranges::any_of(
      separators, [&](std::string_view separator) { return ConsumePrefix(text, separator); });
}

// Moves the leading digits of `text` to the end of `output`, and returns their count.
size_t ConsumeDigits(std::string_view& text, std::string& output) {
  const size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
  output += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

std::optional<double> ParseLocalizedNumber(std::string_view text, char decimal_mark) {
  std::string plain;
  if (ConsumePrefix(text, "-") || ConsumePrefix(text, kUnicodeMinus)) {
    plain = "-";
  } else {
    ConsumePrefix(text, "+");
  }
  const bool has_leading_zero = text.starts_with('0');
  size_t group_size = ConsumeDigits(text, plain);
  if (group_size >= 1 && group_size <= 3 && !has_leading_zero) {
    bool is_grouped = false;
    while (ConsumeThousandsSeparator(text, decimal_mark)) {
      is_grouped = true;
      group_size = ConsumeDigits(text, plain);
      if (group_size != 2 && group_size != 3) return std::nullopt;  // 2, as in India's 1,00,000.
    }
    if (is_grouped && group_size != 3) return std::nullopt;
  }
  if (ConsumePrefix(text, {&decimal_mark, 1})) plain += '.';
  if (text.contains('.')) return std::nullopt;
  return ParsePlainNumber(plain.append(text));
}

}  // namespace

std::optional<double> ParseCsvNumber(std::string_view cell, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const std::optional<double> value = ParsePlainNumber(cell)) return value;
  }
  if (std::ranges::contains(kMissingMarkers, FoldName(cell))) return NAN;
  cell.remove_prefix(cell.find_first_not_of(' '));
  cell.remove_suffix(cell.size() - 1 - cell.find_last_not_of(' '));
  return ParseLocalizedNumber(cell, decimal_mark);
}

void AppendCsvNumber(std::string& row, double value) {
  if (!std::isnan(value)) fmt::format_to(std::back_inserter(row), FMT_COMPILE("{}"), value);
}

}  // namespace dqn
