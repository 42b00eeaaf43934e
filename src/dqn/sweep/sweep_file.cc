#include "dqn/sweep/sweep_file.h"

#include <algorithm>
#include <set>

#include "dqn/base/error.h"
#include "dqn/run/scoring.h"

namespace dqn {
namespace {

constexpr size_t kMaxRuns = 20'000;
constexpr size_t kMaxNameBytes = 80;

Names GamesOf(const std::string& protocol) {
  Names games;
  for (const auto& [game, scores] : FindProtocol(protocol).Baselines()) games.push_back(game);
  return games;
}

Names Suite(const std::string& name) {
  const std::map<std::string, Names> suites = {
      {"nips7", GamesOf("nips2013")},
      {"nature49", GamesOf("nature2015")},
      {"atari57", GamesOf("rainbow2018")},
      {"atari5", {"battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert"}},
      // clang-format off
      {"atari100k", {"alien", "amidar", "assault", "asterix", "bank_heist", "battle_zone", "boxing",
                     "breakout", "chopper_command", "crazy_climber", "demon_attack", "freeway",
                     "frostbite", "gopher", "hero", "jamesbond", "kangaroo", "krull",
                     "kung_fu_master", "ms_pacman", "pong", "private_eye", "qbert", "road_runner",
                     "seaquest", "up_n_down"}}};
  // clang-format on
  Names names;
  for (const auto& [suite, games] : suites) names.push_back(suite);
  return suites.at(names[RequireName("suite", name, names)]);
}

// Gives each key the spelling in `known`. Any other key is an error.
template <class Value>
void Respell(std::map<std::string, Value>& entries, const char* kind, const Names& known) {
  std::map<std::string, Value> respelt;
  for (auto& [key, value] : entries) {
    const std::string& name = known[RequireName(kind, key, known)];
    if (!respelt.emplace(name, std::move(value)).second) {
      throw InputError("{} is given twice", name);
    }
  }
  entries = std::move(respelt);
}

void RespellKeys(TomlTable& table, const Names& keys, const Names& tables) {
  Respell(table.values, "key", keys);
  Respell(table.lists, "key", keys);
  Respell(table.tables, "table", tables);
}

// One value stands for a list of one.
Names ListOf(const TomlTable& table, const std::string& key) {
  if (table.lists.contains(key)) return table.lists.at(key);
  return table.values.contains(key) ? Names{table.values.at(key)} : Names();
}

TomlTable OneTable(const TomlTable& top, const std::string& name) {
  if (!top.tables.contains(name)) return {};
  if (top.tables.at(name).size() > 1) throw InputError("there can be only one [{}]", name);
  return top.tables.at(name)[0];
}

std::string TakeName(TomlTable& variant) {
  const auto entry = std::ranges::find_if(
      variant.values, [](const auto& value) { return FoldName(value.first) == "name"; });
  if (entry == variant.values.end() || entry->second.empty() ||
      entry->second.size() > kMaxNameBytes) {
    throw InputError("each [[variant]] needs a name, of up to {} bytes", kMaxNameBytes);
  }
  return variant.values.extract(entry).mapped();
}

void RejectEnvAndSeed(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    if (FindName(name, {"env", "seed"})) {
      throw InputError("{} comes from games and seeds, at the top", name);
    }
  }
}

std::vector<int64_t> ParseSeeds(const Names& texts) {
  Config config;
  const Options options = OptionsOf(config);
  std::vector<int64_t> seeds;
  for (const std::string& text : texts) {
    options.Apply({{"seed", text}});
    if (config.seed == Config::kNoSeed) {
      throw InputError("a sweep's seeds cannot be drawn at random");
    }
    seeds.push_back(config.seed);
  }
  return seeds;
}

Sweep ParseSweep(TomlTable top) {
  RespellKeys(top, {"games", "suite", "seeds", "drop_replay"},
              {"options", "variant", "evaluation", "slurm"});
  if (top.values.contains("games") == top.values.contains("suite")) {
    throw InputError("give either games or suite");
  }
  Sweep sweep;
  sweep.games = top.values.contains("suite") ? Suite(top.values["suite"]) : ListOf(top, "games");
  sweep.seeds = ParseSeeds(top.values.contains("seeds") ? ListOf(top, "seeds") : Names{"1"});
  sweep.options = SettingsOf(OneTable(top, "options"), "[options]");
  RejectEnvAndSeed(sweep.options.settings);
  for (const auto& [game, settings] : sweep.options.games) RejectEnvAndSeed(settings);
  for (TomlTable& variant : top.tables["variant"]) {
    std::string name = TakeName(variant);
    if (!variant.tables.empty()) {
      throw InputError("the options of variant {} go right under its name", Quoted(name));
    }
    RejectEnvAndSeed(variant.values);
    sweep.variants.push_back({std::move(name), std::move(variant.values)});
  }
  if (sweep.variants.empty()) sweep.variants.push_back({"default", {}});
  if (sweep.run_count() == 0 || sweep.run_count() > kMaxRuns) {
    throw InputError("it has {} runs; a sweep has 1 to {}", sweep.run_count(), kMaxRuns);
  }

  Options own;
  own.Add("drop_replay", sweep.drop_replay, "");
  if (top.values.contains("drop_replay")) own.Apply({{"drop_replay", top.values["drop_replay"]}});
  sweep.slurm = ParseSlurmOptions(OneTable(top, "slurm"));
  sweep.evaluation = SettingsOf(OneTable(top, "evaluation"), "[evaluation]").settings;
  EvalSettings evaluation;
  OptionsOf(evaluation).Apply(sweep.evaluation);
  return sweep;
}

}  // namespace

GivenSettings Sweep::GetGivenSettings(size_t run_index) const {
  GivenSettings given{options, GetVariant(run_index).options};
  given.flags["env"] = games[run_index / seeds.size() % games.size()];
  given.flags["seed"] = std::to_string(seeds[run_index % seeds.size()]);
  return given;
}

std::filesystem::path SweepRun::GetName(int64_t seed) const {
  return std::filesystem::path(FileName(variant)) /
         fmt::format("{}-seed{}", RunFolder::GameName(config), seed);
}

Sweep ReadSweep(const std::filesystem::path& path) {
  std::string text = ReadFile(path, kMaxSettingsBytes);
  TomlTable top = ParseTable(text, path.string());
  try {
    Sweep sweep = ParseSweep(std::move(top));
    sweep.path = path;
    sweep.text = std::move(text);
    return sweep;
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

SweepRun ResolveRun(const Sweep& sweep, size_t run_index, const EnvCatalog& catalog) {
  if (run_index >= sweep.run_count()) {
    throw InputError("run is {}, and {} has the runs 0 to {}", run_index, sweep.path.string(),
                     sweep.run_count() - 1);
  }
  const std::string& variant = sweep.GetVariant(run_index).name;
  try {
    return {run_index, variant, ResolveConfig(sweep.GetGivenSettings(run_index), catalog)};
  } catch (const InputError& error) {
    throw InputError("{}, variant {}: {}", sweep.path.string(), Quoted(variant), error.what());
  }
}

std::vector<SweepRun> ResolveAllRuns(const Sweep& sweep, const EnvCatalog& catalog) {
  std::vector<SweepRun> runs;
  runs.reserve(sweep.run_count());
  std::set<std::string> names;
  while (runs.size() < sweep.run_count()) {
    SweepRun run = ResolveRun(sweep, runs.size(), catalog);
    for (const int64_t seed : sweep.seeds) {
      run.index = runs.size();
      run.config.seed = seed;
      if (!names.insert(run.GetName().string()).second) {
        throw InputError("{}: the run {} is listed twice", sweep.path.string(),
                         run.GetName().string());
      }
      runs.push_back(run);
    }
  }
  return runs;
}

}  // namespace dqn
