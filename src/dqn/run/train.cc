#include "dqn/run/train.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <random>

#include "dqn/base/error.h"
#include "dqn/base/json.h"
#include "dqn/base/system.h"
#include "dqn/run/make_agent.h"
#include "dqn/run/migration.h"
#include "dqn/run/run_loop.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;

// Settings alone are what a kill leaves before the first checkpoint. They commit a run to nothing.
bool HasResults(const RunFolder& directory) {
  return fs::exists(directory.checkpoint()) || fs::exists(directory.previous_checkpoint()) ||
         fs::exists(directory.policy()) || fs::exists(directory.metrics());
}

RunFolder FindFolder(const TrainRequest& request, const EnvCatalog& catalog) {
  if (!request.out.empty()) return RunFolder(request.out);
  const Config config = ResolveConfig(request.settings, catalog);
  const fs::path path = RunFolder::DefaultPath(config);
  const bool is_new =
      request.new_folder || (request.new_folder_if_unseeded && config.seed == Config::kNoSeed);
  return is_new ? RunFolder::Numbered(path) : RunFolder(path);
}

// The run whose recorded settings hold for `directory`.
RunFolder FindRecordedRun(const TrainRequest& request, const RunFolder& directory) {
  const bool uses_reference = !request.reference_run.empty() && !HasResults(directory);
  return uses_reference ? RunFolder::Existing(request.reference_run)
                        : RunFolder::Existing(directory.path());
}

// The options that a started run's user changed from their defaults.
Names FindOverrides(const TrainRequest& request, const EnvCatalog& catalog,
                    const RunFolder& directory) {
  if (const std::optional<RunStatus> record = ReadStatusRecord(directory)) return record->overrides;
  const Settings saved = directory.SavedSettings();
  // What an initial policy made the defaults is no longer known.
  if (saved.empty() || !saved.at("init_from").empty()) return {"init_from"};
  const Config config = ResolveConfig(request.settings, catalog, saved);
  Names overrides = config.origins->overrides;
  std::erase_if(overrides, [&](const std::string& name) {
    return CouldBeVersion1Default(name, saved.at(name), config.origins->defaults.at(name));
  });
  return overrides;
}

// Migrates a run that has no status record, and whose checkpoint may hold part of its settings.
void MigrateFallback(const RunFolder& directory, const RunHooks& hooks, Config& config) {
  CheckpointSettings saved;
  Checkpoints(directory).Load([&](Archive& archive) { saved = ReadCheckpointSettings(archive); },
                              [](const std::string& /*warning*/) {});
  if (!saved.has_fallback) return;
  const std::string& n_step = saved.settings.at("n_step");
  OptionsOf(config).Apply({{"n_step", n_step}});
  hooks.on_message(fmt::format(
      "This run had fallen back to longer returns, and keeps them as n_step = {}.", n_step));
}

// Before its first evaluation, a run without a status record kept a copy of its latest policy as
// the best.
void RemoveCopyOfLatestPolicy(const RunFolder& directory) {
  if (!fs::exists(directory.best_policy()) || !fs::exists(directory.policy()) ||
      ReadRunStatus(directory).best_step != 0) {
    return;
  }
  const auto read = [](const fs::path& path) { return ReadFile(path, fs::file_size(path)); };
  if (read(directory.best_policy()) == read(directory.policy())) {
    fs::remove(directory.best_policy());
  }
}

// The policy of a run that has gone further is not the one that `steps` asks for.
void RequireStepsNotPassed(const Config& config, int64_t step) {
  const int64_t max_round_steps =
      std::max<int64_t>(config.dqn.actor.envs, config.dqn.learn_every_steps);
  if (step < config.stop.steps + max_round_steps) return;
  throw InputError(
      "steps is {}, and the run has already done {}. Give at least that many, or another --out for "
      "a shorter run",
      config.stop.steps, step);
}

void LogInvocation(const RunFolder& folder, const Config& config, const EnvSpec& env,
                   const DeviceInfo& device, int threads, int64_t step) {
  const Json record = {{"time", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
                       {"step", step},
                       {"version", DQN_VERSION},
                       {"rom_md5", env.checksum},
                       {"emulator_version", env.emulator_version},
                       {"processor", ProcessorName()},
                       {"device", device.device},
                       {"gpu", device.gpu},
                       {"simd", device.simd},
                       {"threads", threads},
                       {"settings", ValuesOf(config)}};
  OutputFile log(folder.invocations(), OutputFile::Mode::kAppend);
  log.Write(JsonText(record) + '\n');
  log.Sync();
}

}  // namespace

Config ResolveRunConfig(const TrainRequest& request, const EnvCatalog& catalog,
                        const RunFolder& directory) {
  Settings saved = directory.SavedSettings();
  const bool is_complete = request.out.empty() || request.describes_run;
  if (!is_complete || (saved.empty() && request.reference_run.empty())) {
    return ResolveConfig(request.settings, catalog, saved);
  }
  const RunFolder recorded = FindRecordedRun(request, directory);
  saved = recorded.SavedSettings();
  const bool started = HasResults(recorded);
  const Names overrides = FindOverrides(request, catalog, recorded);
  Config scratch;
  const Options options = OptionsOf(scratch);
  for (const Option& option : options.all()) {
    const bool kept = started && option.scope == Scope::kLearning &&
                      !std::ranges::contains(overrides, option.name);
    if (!kept && option.name != "seed") saved.erase(option.name);
  }
  return ResolveConfig(request.settings, catalog, saved);
}

TrainResult Train(const TrainRequest& request, const EnvCatalog& catalog, const RunHooks& hooks) {
  const Stopwatch clock;
  ReserveStandardDescriptors();
  RunFolder folder = FindFolder(request, catalog);
  if (folder.started()) folder.Claim();
  Config config = ResolveRunConfig(request, catalog, folder);
  RequireApplicable(config);
  if (config.seed == Config::kNoSeed) config.seed = std::random_device()();
  const std::optional<RunStatus> record =
      folder.started() ? ReadStatusRecord(folder) : std::nullopt;
  if (folder.started() && !record) MigrateFallback(folder, hooks, config);
  const Names overrides = folder.started() || !request.reference_run.empty()
                              ? FindOverrides(request, catalog, FindRecordedRun(request, folder))
                              : config.origins->overrides;
  const DeviceInfo device = ResolveDevice(config.device);

  ThreadPool pool(config.device.threads);
  const NewAgent made = MakeAgent(config, catalog.make, hooks.rules, pool);
  Agent& agent = *made.agent;
  const EnvSpec& spec = agent.actor().spec();

  RunLoop loop({config, folder, catalog.make, pool, hooks, clock, overrides}, agent);
  if (folder.started()) {
    loop.Resume();
    RequireStepsNotPassed(config, agent.status().steps);
  } else {
    if (!config.init_from.empty()) {
      agent.InitFrom(LoadPolicy(RunFolder::PolicyIn(config.init_from)));
    }
    folder.Claim();
  }

  if (folder.started() && loop.Finished() && fs::exists(folder.policy()) &&
      ReadRunStatus(folder).state == RunStatus::State::kFinished) {
    hooks.on_message(
        fmt::format("The run in {} is finished. A larger --steps or --minutes extends it.",
                    folder.path().string()));
  } else {
    if (folder.started()) {
      loop.CheckLogs();
      if (!record) RemoveCopyOfLatestPolicy(folder);
      // A record of "finished" must never stand beside a higher limit.
      if (record) loop.RecordStatus(RunStatus::State::kRunning);
    }
    WriteFile(folder.config(), ConfigToml(config));
    if (!folder.started()) loop.Start();
    if (!record) loop.RecordStatus(RunStatus::State::kRunning);
    const int64_t step = agent.status().steps;
    LogInvocation(folder, config, spec, device, pool.threads(), step);
    hooks.on_message(fmt::format(
        "{} {} in {}: preset {}, seed {}, {} {} with {}.",
        folder.started() ? fmt::format("Resuming at step {} of", step) : "Training", spec.name,
        folder.path().string(), config.preset, config.seed, pool.threads(),
        pool.threads() == 1 ? "thread" : "threads", device.gpu.empty() ? device.simd : device.gpu));
    for (const std::string& line : DescribeOrigins(config)) hooks.on_message(line);
    hooks.on_message(made.memory_note);
    loop.Run();
  }
  // A policy names no module, and no ROM outside the usual directory.
  const std::string& env = config.dqn.policy.env.env;
  return {folder.path(),
          loop.Finished(),
          loop.progress(),
          config.seed,
          agent.policy().WeightsHash(),
          device,
          env.contains(':') || env != config.game ? env : ""};
}

TrainResult Train(const GameFactory& make_game, Settings settings, const std::filesystem::path& out,
                  const RunHooks& hooks) {
  const GameSpec spec = make_game()->spec();
  for (const auto& [name, value] : settings) RefuseRetiredOption(name);
  settings["env"] = spec.name;
  return Train({{{}, std::move(settings)}, out, true}, CatalogOf(spec, make_game), hooks);
}

std::string TrainResult::ToJson() const {
  return JsonText({{"steps", progress.agent.steps},
                   {"frames", progress.agent.frames},
                   {"updates", progress.agent.updates},
                   {"seconds", progress.seconds},
                   {"steps_per_second", progress.steps_per_second},
                   {"saving_seconds", progress.saving_seconds},
                   {"score", progress.score.value_or(NAN)},
                   {"games", progress.games},
                   {"replay_bytes", progress.agent.replay_bytes},
                   {"weights_hash", weights_hash},
                   {"device", device.device},
                   {"simd", device.simd},
                   {"seed", seed},
                   {"finished", finished},
                   {"out", folder.string()}});
}

}  // namespace dqn
