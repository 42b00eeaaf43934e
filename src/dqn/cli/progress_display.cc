#include "dqn/cli/progress_display.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

namespace dqn::cli {
namespace {

constexpr int kBarWidth = 12;
constexpr double kLongestShownSeconds = 1000 * 3600;

std::string Clock(double seconds) {
  if (!(seconds < kLongestShownSeconds)) return "?";
  const int whole = static_cast<int>(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// A closed terminal or pipe must not cost the run, so a failed write is ignored.
void Write(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

ProgressDisplay::ProgressDisplay()
    : ProgressDisplay(isatty(STDERR_FILENO) != 0 ? Style::kTerminal : Style::kLines, Write) {}

RunHooks ProgressDisplay::Hooks(std::function<bool()> should_stop) {
  return {.should_stop = std::move(should_stop),
          .on_progress = [this](const Progress& progress) { Show(progress); },
          .on_message = [this](const std::string& message) { Say(message); }};
}

std::string ProgressDisplay::Summary(const Progress& progress) {
  return fmt::format("step {}  score {}  {:.0f} steps/s  {}", progress.agent.steps,
                     progress.score ? FormatScore(*progress.score) : "-", progress.steps_per_second,
                     Clock(progress.seconds));
}

void ProgressDisplay::Show(const Progress& progress) {
  if (since_shown_.seconds() < (style_ == Style::kLines ? 10 : 0.1)) return;
  since_shown_ = {};
  const std::string line =
      Summary(progress) + (progress.agent.warming_up
                               ? "  warming up"
                               : fmt::format("  {} left", Clock(progress.seconds_left)));
  if (style_ == Style::kLines) return write_(line + '\n');
  const double done = std::fmin(progress.seconds / (progress.seconds + progress.seconds_left), 1);
  const std::string bar = fmt::format(
      "[{:<{}}] {}", std::string(static_cast<size_t>(done * kBarWidth), '#'), kBarWidth, line);
  bar_length_ = std::max(bar_length_, bar.size());
  // Wrapping is off while the line is written, so a narrow terminal does not scroll.
  write_(style_ == Style::kTerminal ? fmt::format("\r\x1b[?7l{}\x1b[K\x1b[?7h", bar)
                                    : fmt::format("\r{:<{}}", bar, bar_length_));
}

void ProgressDisplay::Say(const std::string& message) {
  EraseBar();
  write_(message + '\n');
}

void ProgressDisplay::EraseBar() {
  const size_t length = std::exchange(bar_length_, 0);
  if (length == 0) return;
  write_(style_ == Style::kTerminal ? "\r\x1b[K" : '\r' + std::string(length, ' ') + '\r');
}

}  // namespace dqn::cli
