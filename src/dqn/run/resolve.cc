#include "dqn/run/resolve.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "dqn/base/error.h"
#include "dqn/run/derived_defaults.h"
#include "dqn/run/folder.h"
#include "dqn/run/migration.h"
#include "dqn/run/presets.h"

namespace dqn {
namespace {

constexpr std::string_view kHeading = "# The settings of a dqn run.";
constexpr char kVersionKey[] = "format_version";
constexpr int kFormatVersion = 2;

// Checks each setting, and gives it its option's own spelling.
Settings Checked(const Settings& settings) {
  Config scratch;
  const Options options = OptionsOf(scratch);
  Settings checked;
  for (const auto& [name, value] : settings) {
    if (const auto retired = FindRetiredOption(name)) {
      checked[*retired] = value;
      continue;
    }
    const Option& option = options.Find(name);
    option.parse(value);
    if (!checked.emplace(option.name, option.text()).second) {
      throw InputError("{} is given twice, in different spellings", option.name);
    }
  }
  return checked;
}

void Overlay(Settings& base, const Settings& top) {
  for (const auto& [name, value] : top) base[name] = value;
}

Settings ForGame(const SettingsFile& file, const std::string& game, const EnvCatalog& catalog) {
  Settings settings = Checked(file.settings);
  bool found = false;
  for (const auto& [name, table] : file.games) {
    const Settings own = Checked(table);
    if (own.contains("env")) throw InputError("[game.{}] cannot set env", name);
    if (catalog.identify(name).name != game) continue;
    if (std::exchange(found, true)) throw InputError("two [game] tables are for {}", game);
    Overlay(settings, own);
  }
  return settings;
}

// A new limit replaces all the old ones, which the run may have reached already.
Settings Inherited(Settings saved, const Settings& given, const Options& options) {
  const bool new_limit = std::ranges::any_of(options.all(), [&](const Option& option) {
    return option.scope == Scope::kLimit && given.contains(option.name);
  });
  std::erase_if(saved, [&](const auto& setting) {
    const Scope scope = options.Find(setting.first).scope;
    return scope == Scope::kMachine || (scope == Scope::kLimit && new_limit);
  });
  return saved;
}

// Nothing if there is none to read. Train then reports a file that is missing.
std::optional<Policy> LoadInitialPolicy(const std::string& init_from) {
  const std::filesystem::path path = RunFolder::PolicyIn(init_from);
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return std::nullopt;
  return LoadPolicy(path);
}

// Applies the preset and the derived defaults to `config`. `requested` has the options that they
// depend on. Returns the preset's values.
Settings ApplyDefaults(const Config& requested, const EnvId& id, const EnvCatalog& catalog,
                       const std::optional<Policy>& policy, Config& config,
                       ConfigOrigins& origins) {
  const Options options = OptionsOf(config);
  const auto derive = [&](const char* cause, const Settings& settings) {
    Names changed;
    for (const auto& [name, value] : settings) {
      const Option& option = options.Find(name);
      const std::string before = option.text();
      option.parse(value);
      if (option.text() == before) continue;
      for (auto& [earlier_cause, names] : origins.derived) std::erase(names, name);
      changed.push_back(name);
    }
    origins.derived.emplace_back(cause, changed);
  };
  options.Apply(ForGame(ReadPreset(requested.preset), id.name, catalog));
  const Settings preset_values = options.Values();

  const bool unclipped = !requested.dqn.actor.clip_rewards;
  const bool has_custom_loss = !requested.custom_loss.empty();
  // `fast` counts on returns of about 1 to 10, and on its own loss to read its outputs.
  if (requested.preset == "fast" && (unclipped || has_custom_loss)) {
    derive(has_custom_loss ? "the custom loss" : "unclipped rewards",
           ForGame(ReadPreset("scalar"), id.name, catalog));
  }
  if (unclipped && config.agent == AgentKind::kDqn) {
    derive("unclipped rewards", DeriveFromUnclippedRewards(has_custom_loss));
  }
  derive("the environment", id.defaults);
  if (policy) derive("init_from", DeriveFromPolicy(*policy, config));
  config.env_signature = id.signature;
  origins.defaults = options.Values();
  return preset_values;
}

// Why an option has no effect on `config`, or nothing if it has one.
std::optional<std::string> ExplainInapplicable(const Option& option, const Options& options,
                                               const EnvId& id) {
  if (id.inapplicable.contains(option.name)) return id.inapplicable.at(option.name);
  if (!option.condition || option.condition->is_met()) return std::nullopt;
  const std::string& cause = option.condition->option;
  return fmt::format("it needs {} to be {}, and {} is {}", cause, option.condition->value, cause,
                     options.Find(cause).text());
}

}  // namespace

Config ResolveConfig(const GivenSettings& given, const EnvCatalog& catalog, const Settings& saved) {
  const Settings flags = Checked(given.flags);
  Settings all = Checked(saved);
  Overlay(all, Checked(given.file.settings));
  Overlay(all, flags);
  if (all["env"].empty()) {
    throw InputError("name a game, as in 'dqn train pong'; 'dqn games' lists them");
  }
  EnvId id = catalog.identify(all["env"]);

  Settings chosen = id.implied;
  Overlay(chosen, ForGame(given.file, id.name, catalog));
  if (flags.contains("env")) Overlay(chosen, id.implied);
  Overlay(chosen, flags);
  chosen["env"] = id.implied.at("env");
  if (chosen.contains("minutes")) chosen.emplace("steps", std::to_string(StopRule().steps));
  if (chosen.contains("seed") && chosen["seed"] == std::to_string(Config::kNoSeed)) {
    chosen.erase("seed");
  }
  if (!flags.contains("env_signature")) chosen.erase("env_signature");

  // The defaults depend on a few of the options, so those are resolved first.
  Config requested;
  const Options requested_options = OptionsOf(requested);
  Settings inherited = Inherited(Checked(saved), chosen, requested_options);
  inherited.erase("env_signature");
  Settings explicit_values = chosen;
  explicit_values.insert(inherited.begin(), inherited.end());
  // A started run has its own settings, and its initial policy may have changed since.
  const std::optional<Policy> policy =
      chosen.contains("init_from") && !inherited.contains("init_from")
          ? LoadInitialPolicy(chosen["init_from"])
          : std::nullopt;
  if (id.specialize) {
    Settings settings = explicit_values;
    if (policy) settings.merge(ValuesOf(policy->settings.env));
    id = id.specialize(settings);
  }
  const auto request = [&](const char* name, const Settings& settings) {
    if (settings.contains(name)) requested_options.Find(name).parse(settings.at(name));
  };
  request("preset", id.defaults);
  if (policy && policy->linear()) requested.preset = "sarsa";
  request("preset", explicit_values);
  for (const Settings& settings :
       {ReadPreset(requested.preset).settings, id.defaults, explicit_values}) {
    request("clip_rewards", settings);
  }
  request("custom_loss", explicit_values);

  Config config;
  ConfigOrigins origins;
  const Settings preset_values = ApplyDefaults(requested, id, catalog, policy, config, origins);
  MigrateHeadStart(origins.defaults, chosen);
  const Options options = OptionsOf(config);
  config.game = id.name;
  config.preset = requested.preset;
  options.Apply(inherited);
  options.Apply(chosen);

  for (const Option& option : options.all()) {
    const std::string& name = option.name;
    const std::string value = option.text();
    const bool is_default = value == origins.defaults.at(name);
    const std::optional<std::string> reason = ExplainInapplicable(option, options, id);
    if (!is_default || reason) {
      for (auto& [cause, names] : origins.derived) std::erase(names, name);
    }
    if (is_default || name == "env" || name == "seed") continue;
    if (reason && chosen.contains(name) && !(saved.contains(name) && saved.at(name) == value)) {
      // A file's option is no request if it repeats the preset, or if a flag turns its feature off.
      const bool turned_off =
          !id.inapplicable.contains(name) && option.condition &&
          (flags.contains(option.condition->option) || flags.contains("preset"));
      const bool from_file =
          !flags.contains(name) && (turned_off || value == preset_values.at(name));
      if (!from_file && value != "[]") {  // An empty list asks for nothing.
        origins.refusals.push_back(
            fmt::format("{} = {} can have no effect: {}", name, value, *reason));
      } else {
        option.parse(origins.defaults.at(name));
      }
      continue;
    }
    origins.overrides.push_back(name);
  }
  config.origins = std::make_shared<const ConfigOrigins>(std::move(origins));
  return config;
}

void RequireApplicable(const Config& config) {
  const Names& refusals = config.origins->refusals;
  if (!refusals.empty()) throw InputError("{}", fmt::join(refusals, "; "));
}

Names DescribeOrigins(const Config& config) {
  Config copy = config;
  const Options options = OptionsOf(copy);
  std::map<std::string, Names> assignments;  // By heading.
  const auto add = [&](const std::string& heading, const Names& names) {
    for (const std::string& name : names) {
      const Option& option = options.Find(name);
      if (option.scope == Scope::kMachine || name == "preset") continue;
      assignments[heading].push_back(fmt::format("{} = {}", name, option.toml()));
    }
  };
  add("Overrides", config.origins->overrides);
  for (const auto& [cause, names] : config.origins->derived) add("Defaults from " + cause, names);
  Names lines;
  for (const auto& [heading, items] : assignments) {
    lines.push_back(fmt::format("{}: {}.", heading, fmt::join(items, ", ")));
  }
  return lines;
}

SettingsFile ReadConfig(const std::filesystem::path& path) {
  SettingsFile file = ReadSettings(path);
  const auto version = file.settings.extract(kVersionKey);
  if (version && RequireVersion(path.string(), version.mapped(), 1, kFormatVersion) == 1) {
    AddVersion1Behavior(file.settings);
  }
  try {
    Checked(file.settings);
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
  return file;
}

std::string ConfigToml(Config config) {
  return fmt::format("{} docs/options.md explains them.\n{} = {}\n{}", kHeading, kVersionKey,
                     kFormatVersion, OptionsOf(config).ToToml());
}

bool IsRunConfig(std::string_view toml) { return toml.contains(kHeading); }

}  // namespace dqn
