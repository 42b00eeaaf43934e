#include "dqn/base/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <ranges>

#include "dqn/base/error.h"
#include "dqn/base/settings_file.h"

namespace dqn {
namespace {

constexpr size_t kLongestList = 16;

std::string_view Trim(std::string_view text, std::string_view margin = " \t\r\n") {
  const size_t first = text.find_first_not_of(margin);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(margin) - first + 1);
}

template <class Number>
std::optional<Number> FromChars(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Reads 1000000, 1_000_000 and 1e6. Counts may also end in k or M; for other numbers "10m" could
// as well mean minutes or thousandths.
template <class Number>
std::optional<Number> ParseNumber(std::string_view text, Range range) {
  std::string digits(Trim(text));
  std::erase(digits, '_');
  if (digits.starts_with('+')) digits.erase(0, 1);
  if constexpr (std::is_integral_v<Number>) {
    if (digits.ends_with('k') || digits.ends_with('K')) digits.replace(digits.size() - 1, 1, "e3");
    if (digits.ends_with('m') || digits.ends_with('M')) digits.replace(digits.size() - 1, 1, "e6");
  }
  const auto value = FromChars<double>(digits);
  if (!value || !(*value >= range.min && *value <= range.max)) return std::nullopt;
  if (const auto exact = FromChars<Number>(digits)) return exact;
  if (*value != std::floor(*value) || std::abs(*value) > 0x1p53) return std::nullopt;
  return static_cast<Number>(*value);
}

std::optional<std::vector<int>> ParseList(std::string_view text, Range range) {
  std::vector<int> list;
  text = Trim(text, " \t\r\n[]");
  if (FoldName(text) == "none") return list;
  while (!text.empty()) {
    const size_t comma = std::min(text.find(','), text.size());
    const std::string_view digits = Trim(text.substr(0, comma));
    const auto item = ParseNumber<int>(digits, range);
    // "1,024" is more likely one number than two.
    if (!item || digits.starts_with('0') || list.size() == kLongestList) return std::nullopt;
    list.push_back(*item);
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return list;
}

std::optional<bool> ParseBool(std::string_view text) {
  const auto index = FindName(Trim(text), {"false", "true", "no", "yes", "off", "on", "0", "1"});
  if (!index) return std::nullopt;
  return *index % 2 == 1;
}

// Turns a function that may find no value into an option's `parse`.
template <class Field, class Parser>
auto Assign(const Option& option, Field& field, Parser parser) {
  return [&field, parser, name = option.name, accepts = option.accepts](std::string_view text) {
    const auto value = parser(text);
    if (!value) throw InputError("{} must be {}, not {}", name, accepts, Quoted(text));
    field = *value;
  };
}

std::string InWords(Range range) {
  if (std::isinf(range.min)) return "";
  if (std::isinf(range.max)) return fmt::format(" from {:g} up", range.min);
  return fmt::format(" from {:g} to {:g}", range.min, range.max);
}

}  // namespace

void Options::Section(std::string title, Scope scope) {
  section_ = std::move(title);
  scope_ = scope;
}

Option& Options::Append(std::string name, std::string help, std::string kind, std::string accepts) {
  Option& option = options_.emplace_back();
  option.name = std::move(name);
  option.help = std::move(help);
  option.section = section_;
  option.kind = std::move(kind);
  option.accepts = std::move(accepts);
  option.scope = scope_;
  return option;
}

template <class Number>
void Options::Add(std::string name, Number& field, Range range, std::string help) {
  const std::string noun = std::is_integral_v<Number> ? "a whole number" : "a number";
  Option& option = Append(std::move(name), std::move(help), std::is_integral_v<Number> ? "N" : "X",
                          noun + InWords(range));
  option.parse = Assign(
      option, field, [range](std::string_view text) { return ParseNumber<Number>(text, range); });
  option.text = option.toml = [&field] { return fmt::to_string(field); };
}
template void Options::Add(std::string, int&, Range, std::string);
template void Options::Add(std::string, int64_t&, Range, std::string);
template void Options::Add(std::string, float&, Range, std::string);
template void Options::Add(std::string, double&, Range, std::string);

void Options::Add(std::string name, std::vector<int>& field, Range range, std::string help) {
  Option& option =
      Append(std::move(name), std::move(help), "N,...",
             fmt::format("a list of up to {} whole numbers{}", kLongestList, InWords(range)));
  option.parse =
      Assign(option, field, [range](std::string_view text) { return ParseList(text, range); });
  option.text = option.toml = [&field] { return fmt::format("[{}]", fmt::join(field, ", ")); };
}

void Options::Add(std::string name, bool& field, std::string help) {
  Option& option = Append(std::move(name), std::move(help), "BOOL", "true or false");
  option.parse = Assign(option, field, ParseBool);
  option.text = option.toml = [&field] { return fmt::to_string(field); };
}

void Options::Add(std::string name, std::string& field, std::string help) {
  Option& option = Append(std::move(name), std::move(help), "TEXT", "text");
  option.parse = [&field](std::string_view text) { field = text; };
  option.text = [&field] { return field; };
  option.toml = [&field] { return TomlString(field); };
}

void Options::AddChoice(std::string name, std::string& field, const Names& choices,
                        std::string help) {
  AddIndex(
      std::move(name), choices, std::move(help),
      [&field, choices](size_t index) { field = choices[index]; }, [&field] { return field; });
}

void Options::AddIndex(std::string name, const Names& choices, std::string help,
                       const std::function<void(size_t)>& set,
                       const std::function<std::string()>& get) {
  Option& option = Append(std::move(name), std::move(help), fmt::to_string(fmt::join(choices, "|")),
                          fmt::to_string(fmt::join(choices, ", ")));
  option.parse = [set, choices, kind = option.name](std::string_view text) {
    set(RequireName(kind, Trim(text), choices));
  };
  option.text = get;
  option.toml = [get] { return TomlString(get()); };
}

template <class Value>
void Options::MakeScheduled(Schedule<Value>& field, std::shared_ptr<Value> item) {
  Option& option = options_.back();
  option.accepts += ", or a schedule";
  option.parse = [&field, item = std::move(item), name = option.name,
                  parse = option.parse](std::string_view text) {
    std::optional<Schedule<Value>> schedule;
    int64_t last_step = 0;
    // A list in TOML or Python arrives in brackets.
    for (const auto part : std::views::split(Trim(text, " \t\r\n[]"), ',')) {
      const std::string_view phase(part);
      const size_t at = phase.find('@');
      const auto step = at == std::string_view::npos
                            ? std::nullopt
                            : ParseNumber<int64_t>(phase.substr(at + 1), {0, kMaxSteps});
      if (schedule ? step.value_or(0) <= last_step : at != std::string_view::npos) {
        throw InputError(
            "{} must be a value, or a schedule VALUE,VALUE@STEP,... with increasing steps, not {}",
            name, Quoted(text));
      }
      parse(phase.substr(0, at));
      last_step = step.value_or(0);
      schedule ? schedule->Append(last_step, *item) : void(schedule.emplace(*item));
    }
    if (!schedule) return parse(text);  // It is empty, which `parse` refuses.
    field = *schedule;
  };
  option.text = [&field] {
    std::string text;
    for (const auto& [step, value] : field.phases()) {
      text += step == 0 ? fmt::to_string(value) : fmt::format(",{}@{}", value, step);
    }
    return text;
  };
  option.toml = [&field, text = option.text] {
    return std::is_arithmetic_v<Value> && field.phases().size() == 1 ? text() : TomlString(text());
  };
}

template <class Number>
void Options::Add(std::string name, Schedule<Number>& field, Range range, std::string help) {
  auto item = std::make_shared<Number>();
  Add(std::move(name), *item, range, std::move(help));
  MakeScheduled(field, std::move(item));
}
template void Options::Add(std::string, Schedule<int>&, Range, std::string);
template void Options::Add(std::string, Schedule<double>&, Range, std::string);

void Options::AddChoice(std::string name, Schedule<std::string>& field, const Names& choices,
                        std::string help) {
  auto item = std::make_shared<std::string>();
  AddChoice(std::move(name), *item, choices, std::move(help));
  MakeScheduled(field, std::move(item));
}

void Options::AddNumberOrAuto(std::string name, float& field, Range range, std::string help) {
  Option& option =
      Append(std::move(name), std::move(help), "X|auto", "auto, or a number" + InWords(range));
  option.parse = Assign(option, field, [range](std::string_view text) {
    return FoldName(text) == "auto" ? std::optional(NAN) : ParseNumber<float>(text, range);
  });
  option.text = [&field] { return std::isnan(field) ? "auto" : fmt::to_string(field); };
  option.toml = [&field] { return std::isnan(field) ? "\"auto\"" : fmt::to_string(field); };
}

void Options::SetCondition(size_t option_count, const Condition& condition) {
  for (Option& option : options_ | std::views::drop(options_.size() - option_count)) {
    option.condition = condition;
  }
}

const Option& Options::Find(std::string_view name) const {
  const auto exact = std::ranges::find(options_, name, &Option::name);
  if (exact != options_.end()) return *exact;
  Names names;
  for (const Option& option : options_) names.push_back(option.name);
  return options_[RequireName("option", name, names)];
}

void Options::Apply(const Settings& settings) const {
  for (const auto& [name, value] : settings) Find(name).parse(value);
}

Settings Options::Values() const {
  Settings values;
  for (const Option& option : options_) values[option.name] = option.text();
  return values;
}

std::string Options::ToToml() const {
  std::string toml;
  std::string_view section;
  for (const Option& option : options_) {
    if (option.section != section) toml += fmt::format("\n# {}\n", option.section);
    section = option.section;
    toml += fmt::format("{} = {}\n", option.name, option.toml());
  }
  return toml;
}

}  // namespace dqn
