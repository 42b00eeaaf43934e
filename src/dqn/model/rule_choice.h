#pragma once

#include <string>
#include <tuple>
#include <variant>

#include "dqn/base/host_device.h"
#include "dqn/base/options.h"

namespace dqn {

// As std::visit, which device code cannot call.
template <size_t kIndex = 0, class Any, class Use>
DQN_HOST_DEVICE auto VisitRule(const Any& rule, const Use& use) {
  if constexpr (kIndex + 1 < std::variant_size_v<Any>) {
    if (rule.index() != kIndex) return VisitRule<kIndex + 1>(rule, use);
  }
  return use(*std::get_if<kIndex>(&rule));
}

// An option that picks one of several rules by its `kName`, together with each rule's own options.
// `Name` is a string, or a schedule of them.
template <class Name, class... Rules>
class BasicRuleChoice {
 public:
  using Any = std::variant<Rules...>;

  void Describe(Options& options, const std::string& name, const std::string& help) {
    options.AddChoice(name, chosen_, {Rules::kName...}, help);
    (DescribeRule<Rules>(options, name), ...);
  }

  // With a schedule, the rule at that step after the warm-up; by default the last.
  Any Get(int64_t step = std::numeric_limits<int64_t>::max()) const {
    const Schedule<std::string> chosen = chosen_;
    Any rule;
    ((chosen.At(step) == Rules::kName ? void(rule = std::get<Rules>(rules_)) : void()), ...);
    return rule;
  }

  Name& chosen() { return chosen_; }

 private:
  template <class Rule>
  void DescribeRule(Options& options, const std::string& name) {
    const auto is_chosen = [this] {
      const Schedule<std::string> chosen = chosen_;
      return std::ranges::any_of(chosen.phases(),
                                 [](const auto& phase) { return phase.value == Rule::kName; });
    };
    const size_t count_before = options.all().size();
    std::get<Rule>(rules_).Describe(options);
    options.SetCondition(options.all().size() - count_before, {name, Rule::kName, is_chosen});
  }

  std::tuple<Rules...> rules_;
  Name chosen_ = std::string(std::variant_alternative_t<0, Any>::kName);
};

template <class... Rules>
using RuleChoice = BasicRuleChoice<std::string, Rules...>;
template <class... Rules>
using RuleSchedule = BasicRuleChoice<Schedule<std::string>, Rules...>;

}  // namespace dqn
