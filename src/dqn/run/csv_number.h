// Numbers in CSV cells, as the trainer and as spreadsheets in any locale write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dqn {

// Accepts an exponent and thousands separators. `decimal_mark` is '.' or ','; the other one may
// separate thousands. An empty cell, or a marker of a missing value such as NA, gives NaN.
std::optional<double> ParseCsvNumber(std::string_view cell, char decimal_mark);

// Appends the shortest text that parses back to exactly `value`, or nothing for NaN.
void AppendCsvNumber(std::string& row, double value);

}  // namespace dqn
