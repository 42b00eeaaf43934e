#pragma once

#include <string>

#include "dqn/base/stopwatch.h"
#include "dqn/run/progress.h"

namespace dqn::cli {

// Shows a run: as one live line on a terminal or in a notebook, and as plain lines elsewhere.
class ProgressDisplay {
 public:
  enum class Style { kLines, kTerminal, kNotebook };
  using Writer = std::function<void(const std::string&)>;

  ProgressDisplay();  // On standard error.
  ProgressDisplay(Style style, Writer write) : style_(style), write_(std::move(write)) {}
  ~ProgressDisplay() { EraseBar(); }

  RunHooks Hooks(std::function<bool()> should_stop);  // They call the next two.
  void Show(const Progress& progress);
  void Say(const std::string& message);

  static std::string Summary(const Progress& progress);

 private:
  void EraseBar();

  Style style_;
  Writer write_;
  size_t bar_length_ = 0;  // Of the one on show.
  Stopwatch since_shown_;
};

}  // namespace dqn::cli
