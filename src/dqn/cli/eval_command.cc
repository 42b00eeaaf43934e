#include <cmath>
#include <memory>

#include "dqn/cli/command.h"
#include "dqn/run/scoring.h"

namespace dqn::cli {
namespace {

// A whole number needs no decimals.
std::string FormatEpisodeReturn(double value) {
  return value == std::trunc(value) ? fmt::to_string(value) : FormatScore(value);
}

void PrintText(const EvalSettings& settings, const Evaluation& result) {
  const auto [min, max] = std::ranges::minmax(result.scores);
  const size_t games = result.scores.size();
  PrintResult(
      "{}: mean score {}{} (games {}, least {}, most {}, cut off {})\n", result.env.name,
      FormatScore(result.mean),
      games > 1 ? ", standard error " + FormatScore(result.deviation / std::sqrt(games)) : "",
      games, FormatEpisodeReturn(min), FormatEpisodeReturn(max), result.truncated_games);
  if (result.human_normalized) PrintResult("human-normalised: {:.1f}%\n", *result.human_normalized);
  PrintResult(
      "protocol {}: epsilon {}, up to {} no-op frames, up to {} frames a game; frame skip {}, "
      "sticky actions {}, seed {}{}\n",
      settings.protocol.name, settings.protocol.epsilon, settings.env.noop_max_frames,
      settings.env.max_game_frames, result.env.frames_per_step, settings.env.sticky_actions,
      settings.seed, settings.noisy_evaluation ? ", with weight noise" : "");
}

ExitStatus RunEvaluation(const std::string& player, const Settings& flags, bool json,
                         const Host& host) {
  std::optional<Policy> policy;
  if (FoldName(player) != "random") policy = LoadPolicy(RunFolder::PolicyIn(player));
  const Score score =
      ScorePolicy(policy ? &*policy : nullptr, flags, AllEnvs(host.gymnasium)).value();
  json ? PrintResult("{}\n", score.ToJson()) : PrintText(score.settings, score.result);
  return kFinished;
}

}  // namespace

Action EvalCommand(CLI::App& app) {
  const auto flags = std::make_shared<Settings>();
  const CLI::Option* player =
      app.add_option("PLAYER", "A run's folder (for its final policy), a policy file, or random.")
          ->required();
  const CLI::Option* json = AddJsonFlag(app);
  AddFlags<EvalSettings>(app, *flags);
  return [=](const Host& host) {
    return RunEvaluation(player->as<std::string>(), *flags, json->count() > 0, host);
  };
}

}  // namespace dqn::cli
