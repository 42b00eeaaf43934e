// Each module declares its options once, in a `Describe(Options&)` beside the code that uses them.
// Parsing, range checks, flags, config.toml and the reference page all follow from that.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "dqn/base/names.h"
#include "dqn/base/schedule.h"

namespace dqn {

// Option names and their values as text. Presets, files and flags all reduce to this.
using Settings = std::map<std::string, std::string>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kMaxSteps = 1e12;

// Both ends are allowed.
struct Range {
  double min;
  double max;
};

// What a new value means to a run that has already started.
enum class Scope {
  kLearning,  // It would be another experiment, so it is refused.
  kLimit,     // It moves the end of the run.
  kUpkeep,    // It takes effect, and leaves what is learnt alone.
  kMachine,   // The same, and it holds for one invocation only.
};

// What must hold for an option to have any effect.
struct Condition {
  std::string option;  // The option that decides it.
  std::string value;   // What that must be, in words.
  std::function<bool()> is_met;
};

struct Option {
  std::string name;
  std::string help;
  std::string section;
  std::string kind;     // A short form of `accepts`, for usage lines.
  std::string accepts;  // The valid values, in words.
  Scope scope = Scope::kLearning;
  std::function<void(std::string_view)> parse;  // Sets the field, or throws an InputError.
  std::function<std::string()> text;            // The field's value; `parse` reads it back exactly.
  std::function<std::string()> toml;
  std::optional<Condition> condition;
};

// A list of options, bound to fields that must outlive it.
class Options {
 public:
  // Starts a group: the options that follow share its title and scope.
  void Section(std::string title, Scope scope = Scope::kLearning);

  // For int, int64_t, float and double.
  template <class Number>
  void Add(std::string name, Number& field, Range range, std::string help);
  void Add(std::string name, std::vector<int>& field, Range range, std::string help);
  void Add(std::string name, bool& field, std::string help);
  void Add(std::string name, std::string& field, std::string help);
  void AddChoice(std::string name, std::string& field, const Names& choices, std::string help);

  // These accept a schedule as well as a constant. The first is for int and double.
  template <class Number>
  void Add(std::string name, Schedule<Number>& field, Range range, std::string help);
  void AddChoice(std::string name, Schedule<std::string>& field, const Names& choices,
                 std::string help);

  // Also accepts "auto", which sets `field` to NaN.
  void AddNumberOrAuto(std::string name, float& field, Range range, std::string help);

  // Puts the last `option_count` options under a condition.
  void SetCondition(size_t option_count, const Condition& condition);

  // `choices` names the enumerators in order.
  template <class Enum>
    requires std::is_enum_v<Enum>
  void AddChoice(std::string name, Enum& field, const Names& choices, std::string help) {
    AddIndex(
        std::move(name), choices, std::move(help),
        [&field](size_t index) { field = static_cast<Enum>(index); },
        [&field, choices] { return choices[static_cast<size_t>(field)]; });
  }

  const std::vector<Option>& all() const { return options_; }

  // Accepts any letter case, and hyphens for underscores. Unknown names get a suggestion.
  const Option& Find(std::string_view name) const;

  void Apply(const Settings& settings) const;
  Settings Values() const;
  std::string ToToml() const;

 private:
  Option& Append(std::string name, std::string help, std::string kind, std::string accepts);
  void AddIndex(std::string name, const Names& choices, std::string help,
                const std::function<void(size_t)>& set, const std::function<std::string()>& get);

  // The last option is bound to `item`. Binds it to `field` instead.
  template <class Value>
  void MakeScheduled(Schedule<Value>& field, std::shared_ptr<Value> item);

  std::vector<Option> options_;
  std::string section_;
  Scope scope_ = Scope::kLearning;
};

template <class Described>
Options OptionsOf(Described& described) {
  Options options;
  described.Describe(options);
  return options;
}

template <class Described>
Settings ValuesOf(Described described) {
  return OptionsOf(described).Values();
}

}  // namespace dqn
