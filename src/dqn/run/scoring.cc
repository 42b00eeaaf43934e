#include "dqn/run/scoring.h"

#include "dqn/base/error.h"
#include "dqn/base/json.h"
#include "dqn/run/run_status.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;

fs::path PolicyPath(const RunFolder& folder, const std::string& which) {
  return which == "best" ? folder.best_policy() : folder.policy();
}

// Loading a policy must not run code, so one that names a module or a function needs `env` again.
const std::string& GetTrainingEnv(const Policy* policy) {
  if (policy == nullptr) throw InputError("random play needs an environment, as in --env pong");
  const std::string& env = policy->settings.env.env;
  if (env.starts_with("function:")) {
    throw InputError(
        "the policy was trained on {}, which is your own code: pass that function as env to "
        "dqn.evaluate, dqn.watch.watch or dqn.explain.explain, or register it and pass its id as "
        "--env",
        Quoted(env));
  }
  if (env.contains(':')) {
    throw InputError(
        "the policy was trained on an environment from your own code: to import it, add --env {} "
        "(env= in Python)",
        Quoted(env));
  }
  return env;
}

// The options that have no effect on an evaluation of `policy`, each with the reason.
Settings FindInapplicableOptions(const Policy* policy, const EnvId& id) {
  Settings reasons = id.inapplicable;
  reasons["tf32"] = "evaluation runs on the CPU";
  if (policy == nullptr) reasons["epsilon"] = "random play has no greedy actions";
  if (policy == nullptr || !policy->settings.network.noisy) {
    reasons["noisy_evaluation"] = "it needs a policy that was trained with noisy";
  }
  return reasons;
}

}  // namespace

void EvalSettings::Describe(Options& options) {
  options.Section("Protocol");
  options.AddChoice(
      "protocol", protocol.name, ProtocolNames(),
      "Sets epsilon, starts, the frame cap and the human baseline. A policy names its own.");
  protocol.Describe(options);
  options.Add("seed", seed, {0, 9e18}, "Picks the games; 0 by default.");
  options.Add(
      "noisy_evaluation", noisy_evaluation,
      "Act under the policy's weight noise, drawn at every step. A policy has its default.");
  env.Describe(options);
  device.Describe(options);
}

EvalSettings ResolveEvaluation(const Policy* policy, const Settings& flags,
                               const EnvCatalog& catalog) {
  EvalSettings settings;
  const Options options = OptionsOf(settings);
  if (policy != nullptr) settings.env = policy->settings.env;
  Settings requested;
  for (const auto& [name, value] : flags) {
    const Option& option = options.Find(name);
    option.parse(value);
    requested[option.name] = option.text();
  }
  const auto env = requested.extract("env");
  EnvId id = catalog.identify(env && !env.mapped().empty() ? env.mapped() : GetTrainingEnv(policy));
  if (id.specialize) id = id.specialize(policy != nullptr ? ValuesOf(settings.env) : requested);
  const Settings inapplicable = FindInapplicableOptions(policy, id);

  Config defaults;
  defaults.dqn.policy.eval_protocol = "nature2015";
  OptionsOf(defaults).Apply(id.defaults);
  PolicySettings base = policy != nullptr ? policy->settings : defaults.dqn.policy;
  // A declared time limit beats the default cap, and a cap that was meant for another environment.
  if (id.defaults.contains("max_game_frames") &&
      (base.env.max_game_frames == EnvOptions().max_game_frames || base.env.env != id.name)) {
    base.env.max_game_frames = defaults.dqn.policy.env.max_game_frames;
  }
  settings = {.protocol = FindProtocol(requested.contains("protocol") ? requested["protocol"]
                                                                      : base.eval_protocol),
              .noisy_evaluation = base.network.noisy && base.network.noisy_evaluation,
              .env = {},
              .device = {}};
  std::erase_if(settings.protocol.env_settings,
                [&](const auto& setting) { return inapplicable.contains(setting.first); });
  settings.env = UnderProtocol(base.env, settings.protocol);
  if (policy == nullptr) settings.protocol.epsilon = 1;
  options.Apply(id.implied);

  for (const auto& [name, value] : requested) {
    const Option& option = options.Find(name);
    if (inapplicable.contains(name) && value != option.text()) {
      throw InputError("{} = {} can have no effect: {}", name, value, inapplicable.at(name));
    }
    option.parse(value);
  }
  if (settings.device.device == "cuda") {
    throw InputError("device = cuda can have no effect: evaluation runs on the CPU");
  }
  return settings;
}

std::optional<Score> ScorePolicy(const Policy* policy, const Settings& flags,
                                 const EnvCatalog& catalog,
                                 const std::function<bool()>& should_stop) {
  const EvalSettings settings = ResolveEvaluation(policy, flags, catalog);
  ThreadPool pool(settings.device.threads);
  const std::string simd = ResolveDevice(settings.device).simd;
  const EvaluationJob job{.policy = policy,
                          .protocol = settings.protocol,
                          .env = settings.env,
                          .seed = static_cast<uint64_t>(settings.seed),
                          .simd = simd,
                          .should_stop = should_stop,
                          .noisy_evaluation = settings.noisy_evaluation};
  const std::optional<Evaluation> result = Evaluate(job, catalog.make, pool);
  if (!result) return std::nullopt;
  if (policy == nullptr) return Score{settings, *result, ""};
  return Score{settings, *result, policy->WeightsHash(), policy->steps};
}

std::string Score::ToJson() const {
  return JsonText({{"scores", result.scores},
                   {"mean", result.mean},
                   {"std", result.deviation},
                   {"human_normalized", result.human_normalized.value_or(NAN)},
                   {"protocol", settings.protocol.name},
                   {"epsilon", settings.protocol.epsilon},
                   {"noisy_evaluation", settings.noisy_evaluation},
                   {"seed", settings.seed},
                   {"truncated_games", result.truncated_games},
                   {"env", result.env.name},
                   {"rom_md5", result.env.checksum},
                   {"emulator_version", result.env.emulator_version},
                   {"version", DQN_VERSION},
                   {"frame_skip", result.env.frames_per_step},
                   {"sticky_actions", settings.env.sticky_actions},
                   {"full_actions", settings.env.full_actions},
                   {"noop_max_frames", settings.env.noop_max_frames},
                   {"max_game_frames", settings.env.max_game_frames},
                   {"mode", settings.env.mode},
                   {"difficulty", settings.env.difficulty},
                   {"weights_hash", weights_hash},
                   {"policy_steps", policy_steps}});
}

bool StoreScore(const RunFolder& folder, const std::string& which, const Settings& flags,
                const EnvCatalog& catalog, const std::function<bool()>& should_stop) {
  const Policy policy = LoadPolicy(RunFolder::PolicyIn(PolicyPath(folder, which)));
  const std::optional<Score> score = ScorePolicy(&policy, flags, catalog, should_stop);
  if (score) WriteFile(folder.score(which), score->ToJson() + '\n');
  return score.has_value();
}

std::optional<std::string> StoredScore(const RunFolder& folder, const std::string& which) {
  if (!fs::exists(folder.score(which))) return std::nullopt;
  if (which == "best" && ReadRunStatus(folder).best_step == 0) return std::nullopt;
  std::string text = ReadFile(folder.score(which), 1 << 26);
  const Json score = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  const fs::path policy = PolicyPath(folder, which);
  const bool current =
      score.contains("weights_hash") &&
      (!fs::exists(policy) || score["weights_hash"] == LoadPolicy(policy).WeightsHash());
  return current ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace dqn
