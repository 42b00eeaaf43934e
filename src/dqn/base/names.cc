#include "dqn/base/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "dqn/base/error.h"

namespace dqn {
namespace {

constexpr size_t kLongestShown = 80;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

Names Nearest(std::string_view name, const Names& valid, size_t count) {
  const std::string typed = FoldName(name.substr(0, kLongestShown));
  std::vector<std::pair<size_t, std::string>> ranked;
  for (const std::string& candidate : valid) {
    const std::string folded = FoldName(candidate);
    const bool is_part = typed.size() >= 4 && folded.contains(typed);
    ranked.emplace_back(is_part ? 1 : EditDistance(typed, folded), candidate);
  }
  std::ranges::sort(ranked);
  Names nearest;
  for (size_t i = 0; i < count; ++i) nearest.push_back(ranked[i].second);
  return nearest;
}

}  // namespace

std::string FoldName(std::string_view name) {
  std::string folded;
  for (const char c : name) {
    if (c == '_' || c == '-' || c == ' ') continue;
    folded += (c >= 'A' && c <= 'Z') ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return folded;
}

std::optional<size_t> FindName(std::string_view name, const Names& valid) {
  const auto exact = std::ranges::find(valid, name);
  if (exact != valid.end()) return exact - valid.begin();
  const std::string folded = FoldName(name);
  for (size_t i = 0; i < valid.size(); ++i) {
    if (FoldName(valid[i]) == folded) return i;
  }
  return std::nullopt;
}

size_t RequireName(std::string_view kind, std::string_view name, const Names& valid) {
  if (const auto index = FindName(name, valid)) return *index;
  const bool list_all = valid.size() <= 12;
  throw InputError("unknown {} {}; {}: {}", kind, Quoted(name),
                   list_all ? "choose from" : "nearest",
                   fmt::join(Nearest(name, valid, list_all ? valid.size() : 3), ", "));
}

std::string Quoted(std::string_view text) {
  std::string shown(text.substr(0, kLongestShown));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return fmt::format("'{}{}'", shown, text.size() > kLongestShown ? "..." : "");
}

std::string FileName(std::string_view text) {
  std::string name;
  for (const unsigned char c : text) {
    const bool plain = c < 128 && (std::isalnum(c) != 0 || c == '_' || (c == '-' && !name.empty()));
    name += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return name;
}

std::string FormatScore(double score) {
  const std::string digits = fmt::format("{:.3g}", score);
  return std::abs(score) < 10 && digits.find_first_of(".e") != std::string::npos
             ? digits
             : fmt::format("{:.1f}", score);
}

int RequireVersion(std::string_view subject, std::string_view version, int oldest, int newest) {
  for (int known = oldest; known <= newest; ++known) {
    if (version == std::to_string(known)) return known;
  }
  throw InputError("{} has format version {}, and this dqn reads versions {} to {}", subject,
                   Quoted(version), oldest, newest);
}

}  // namespace dqn
