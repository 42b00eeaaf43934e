#include "dqn/sweep/run_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "dqn/base/error.h"
#include "dqn/base/json.h"
#include "dqn/base/names.h"

namespace dqn {
namespace {

constexpr std::array kStateNames = {"waiting",  "running", "stopped", "failed",
                                    "diverged", "refused", "finished"};

}  // namespace

std::string FormatSummary(const RunSummary& summary) {
  std::string line =
      fmt::format("{:<9} {:<40}", kStateNames.at(static_cast<size_t>(summary.state)), summary.name);
  if (summary.step > 0) line += fmt::format(" step {:<10}", summary.step);
  if (summary.training_score) {
    line += fmt::format(" training {:<9}", FormatScore(*summary.training_score));
  }
  if (summary.final_score) line += " final " + FormatScore(*summary.final_score);
  // A cause may quote a damaged file. JsonText replaces bytes that are not UTF-8.
  line += ' ' + Json::parse(JsonText(summary.cause)).get<std::string>();
  std::ranges::replace(line, '\n', ' ');
  return line.erase(line.find_last_not_of(' ') + 1);
}

std::string FormatSummaries(std::span<const RunSummary> summaries) {
  std::string text;
  std::array<int, kStateNames.size()> counts{};
  for (const RunSummary& summary : summaries) {
    text += FormatSummary(summary) + '\n';
    ++counts.at(static_cast<size_t>(summary.state));
  }
  Names totals;
  for (size_t state = 0; state < counts.size(); ++state) {
    if (counts[state] > 0) {
      totals.push_back(fmt::format("{} {}", counts[state], kStateNames[state]));
    }
  }
  return fmt::format("{}{}\n", text, fmt::join(totals, ", "));
}

void RequireNoneRefused(std::span<const RunSummary> summaries) {
  constexpr auto kRefused = RunSummary::State::kRefused;
  const auto first = std::ranges::find(summaries, kRefused, &RunSummary::state);
  if (first == summaries.end()) return;
  throw InputError("{} of {} runs are refused, so nothing was started. The first is {}: {}",
                   std::ranges::count(summaries, kRefused, &RunSummary::state), summaries.size(),
                   first->name, first->cause);
}

}  // namespace dqn
