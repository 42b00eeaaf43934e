#include "dqn/run/migration.h"

#include <algorithm>
#include <array>

#include "dqn/base/error.h"
#include "dqn/base/settings_file.h"
#include "dqn/run/config.h"

namespace dqn {
namespace {

constexpr std::array kRetiredOptions = {"head_start_steps", "head_start_gamma", "head_start_n_step",
                                        "fallback_n_step"};
constexpr std::array kScheduledOptions = {"gamma", "n_step", "target"};
constexpr std::array kAddedOptions = {"detect_images", "noisy_evaluation", "pixel_max",
                                      "reward_unit"};
constexpr std::array kOptionsWithNewDefaults = {
    "categorical_max", "categorical_min", "conv_filters",   "hl_gauss_max",
    "hl_gauss_min",    "max_game_frames", "rmsprop_epsilon"};

// Of a schedule as text.
std::string GetFinalValue(const std::string& schedule) {
  const std::string phase = schedule.substr(schedule.rfind(',') + 1);
  return phase.substr(0, phase.find('@'));
}

}  // namespace

std::optional<std::string> FindRetiredOption(std::string_view name) {
  const Names names(kRetiredOptions.begin(), kRetiredOptions.end());
  return FindName(name, names).transform([&](size_t index) { return names[index]; });
}

void RefuseRetiredOption(std::string_view name) {
  if (const auto retired = FindRetiredOption(name)) {
    throw InputError(
        "{} is no longer an option. Give gamma, n_step and target as constants, or as schedules "
        "such as gamma = 0.97,0.99@300k",
        *retired);
  }
}

void MigrateHeadStart(const Settings& defaults, Settings& settings) {
  Settings retired;
  for (const std::string name : kRetiredOptions) retired.insert(settings.extract(name));
  retired.erase("fallback_n_step");
  if (retired.empty()) return;

  // Version 1 kept the preset's head start only if none of the three was given.
  const std::string& default_target = defaults.at("target");
  const bool keeps_default =
      default_target.contains('@') &&
      std::ranges::none_of(kScheduledOptions, [&](auto& name) { return settings.contains(name); });
  retired.insert({{"head_start_steps",
                   keeps_default ? default_target.substr(default_target.find('@') + 1) : "0"},
                  {"head_start_gamma", "0.97"},
                  {"head_start_n_step", "5"},
                  {"head_start_target", "max"}});
  int64_t steps = 0;
  Options parser;
  parser.Add("head_start_steps", steps, {0, kMaxSteps}, "");
  parser.Apply({{"head_start_steps", retired["head_start_steps"]}});

  Config config;
  const Options options = OptionsOf(config);
  for (const std::string name : kScheduledOptions) {
    const std::string last =
        settings.contains(name) ? settings[name] : GetFinalValue(defaults.at(name));
    const Option& option = options.Find(name);
    option.parse(steps == 0 ? last
                            : fmt::format("{},{}@{}", retired["head_start_" + name], last, steps));
    settings[name] = option.text();
  }
}

void AddVersion1Behavior(Settings& settings) {
  const Settings defaults = ValuesOf(Config());
  for (const std::string name : kAddedOptions) settings.emplace(name, defaults.at(name));
}

bool CouldBeVersion1Default(const std::string& name, const std::string& value,
                            const std::string& current_default) {
  if (std::ranges::contains(kScheduledOptions, name)) {
    return GetFinalValue(value) == GetFinalValue(current_default);
  }
  return std::ranges::contains(kAddedOptions, name) ||
         std::ranges::contains(kOptionsWithNewDefaults, name);
}

CheckpointSettings ReadCheckpointSettings(Archive& archive) {
  std::string toml;
  archive("settings", toml);
  Settings settings = ParseSettings(toml, "the saved settings").settings;
  uint8_t has_fallback = 0;
  if (archive.Contains("relapsed")) archive("relapsed", has_fallback);
  if (has_fallback != 0) {
    int n_step = 1;
    int fallback_n_step = 1;
    Options parser;
    parser.Add("n_step", n_step, {1, kMaxNStep}, "");
    parser.Add("fallback_n_step", fallback_n_step, {1, kMaxNStep}, "");
    for (const Option& option : parser.all()) option.parse(settings[option.name]);
    settings["n_step"] = std::to_string(std::max(n_step, fallback_n_step));
  }
  return {WithDefaults(std::move(settings)), has_fallback != 0};
}

}  // namespace dqn
