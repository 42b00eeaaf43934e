#include "dqn/run/run_loop.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dqn/agent/evaluation.h"
#include "dqn/base/error.h"
#include "dqn/base/period.h"
#include "dqn/base/random.h"
#include "dqn/run/migration.h"

namespace dqn {
namespace {

constexpr size_t kScoreGames = 10;

// Policies are kept at 1,000, 3,000, 10,000, ... steps. Returns that mark, or 0 if none was passed.
int64_t MarkPassed(StepRange steps) {
  for (int64_t decade = 1000; decade <= steps.end; decade *= 10) {
    for (const int64_t mark : {decade, 3 * decade}) {
      if (steps.begin < mark && mark <= steps.end) return mark;
    }
  }
  return 0;
}

}  // namespace

void RunLoop::Run() {
  try {
    logs_.emplace(context_.folder, DescribeLogs(), seconds_, max_written_step_);
    // Restoring a run is not part of its time.
    if (resumed_) earlier_seconds_ = seconds_ - context_.clock.seconds();
    RunRounds();
  } catch (const DivergenceError& error) {
    RecordFailure(RunStatus::State::kDiverged, error);
    throw;
  } catch (const std::exception& error) {
    RecordFailure(RunStatus::State::kFailed, error);
    throw;
  }
  RecordStatus(Finished() ? RunStatus::State::kFinished : RunStatus::State::kStopped);
}

void RunLoop::RecordStatus(RunStatus::State state, const std::string& cause) const {
  WriteRunStatus(context_.folder,
                 {state, steps(), seconds_, best_step_, cause, context_.overrides});
}

void RunLoop::RecordFailure(RunStatus::State state, const std::exception& error) const {
  try {
    RecordStatus(state, error.what());
  } catch (const Error& unwritten) {  // Such as on a full disk. `error` is the one to throw.
    context_.hooks.on_message(
        fmt::format("The run's status is not recorded: {}.", unwritten.what()));
  }
}

void RunLoop::RunRounds() {
  lap_ = {steps(), seconds(), agent_.status().warming_up};
  bool saved = false;
  while (!Finished() && !context_.hooks.should_stop()) {
    Advance();
    seconds_ = seconds();
    if (memory_.RunningOut(agent_.status())) {
      SaveAll();
      throw Error(
          "memory is running out, with the replay at {} MB after {} steps. The run is saved: "
          "continue it with more memory",
          agent_.status().replay_bytes / 1'000'000, steps());
    }
    saved = SaveDue();
    if (saved) {
      SaveAll();
      RecordStatus(RunStatus::State::kRunning);
      saving_seconds_ += seconds() - seconds_;
    }
    context_.hooks.on_progress(progress());
  }
  // A closing row. It does not count as logged, so extending the run drops it.
  if (Finished() && steps() > logged_step_) LogMetrics();
  if (!saved) SaveAll();
}

void RunLoop::Advance() {
  const bool evaluating = EvaluationDue();
  try {
    evaluating ? EvaluatePolicy() : PlayRound();
  } catch (const UserCodeError&) {
    if (!evaluating) agent_.AbandonRound();
    SaveAll();
    context_.hooks.on_message(fmt::format("The run is saved at step {}, in {}.", steps(),
                                          context_.folder.path().string()));
    throw;
  }
}

bool RunLoop::Finished() const {
  const StopRule& stop = context_.config.stop;
  const bool scored = recent_scores_.size() == kScoreGames && Score() >= stop.stop_at_score;
  return OutOfTime(seconds_) || ((scored || steps() >= stop.steps) && !EvaluationDue());
}

void RunLoop::PlayRound() {
  const int64_t first_step = steps();
  agent_.Round();
  if (steps() > lap_.steps) {
    steps_per_second_ = static_cast<double>(steps() - lap_.steps) / (seconds() - lap_.seconds);
  }
  if (lap_.warming_up && !agent_.status().warming_up) lap_ = {steps(), seconds(), false};

  for (const GameResult& game : agent_.TakeGames()) {
    logs_->Append(RunLogs::kEpisodes, game.step, seconds(),
                  {game.score, static_cast<double>(game.length_steps), game.truncated ? 1.0 : 0.0});
    ++games_;
    recent_scores_.push_back(game.score);
    if (recent_scores_.size() > kScoreGames) recent_scores_.erase(recent_scores_.begin());
  }
  if (StepRange{logged_step_, steps()}.Due(context_.config.upkeep.log_every_steps) > 0) {
    LogMetrics();
    agent_.CheckHealth();
    agent_.ClearMetrics();
    logged_step_ = steps();
  }
  if (const int64_t mark = MarkPassed({first_step, steps()});
      mark > 0 && agent_.status().updates > 0) {
    SavePolicy(agent_.policy(), context_.folder.early_policy(mark));
  }
}

RunLogs::Tables RunLoop::DescribeLogs() {
  Names metrics;
  for (const auto& [name, value] : Measure()) metrics.push_back(name);
  return {{{{"score", "length_steps", "truncated"}, steps()},
           {metrics, logged_step_},
           {{"score", "std", "games", "human_normalized"}, evaluated_step_}}};
}

void RunLoop::CheckLogs() {
  max_written_step_ = RunLogs::Check(context_.folder, DescribeLogs(), context_.hooks.on_message);
}

Metrics RunLoop::Measure() {
  const AgentStatus status = agent_.status();
  Metrics metrics = agent_.Measure();
  metrics.insert(metrics.begin(), {{"frames", status.frames},
                                   {"updates", status.updates},
                                   {"games", games_},
                                   {"score", Score().value_or(NAN)},
                                   {"replay_bytes", status.replay_bytes}});
  return metrics;
}

void RunLoop::LogMetrics() {
  Metrics metrics = Measure();
  std::vector<double> row;
  for (const auto& [name, value] : metrics) row.push_back(value);
  logs_->Append(RunLogs::kMetrics, steps(), seconds(), row);
  metrics.insert(metrics.begin(), {{"step", steps()}, {"seconds", seconds()}});
  metrics.emplace_back("eval_score", last_score_);
  context_.hooks.on_metrics(metrics);
}

bool RunLoop::EvaluationDue() const {
  return StepRange{evaluated_step_, steps()}.Due(context_.config.upkeep.eval_every_steps) > 0;
}

// An evaluation that is stopped stays due, and starts over when the run goes on.
void RunLoop::EvaluatePolicy() {
  const Config& config = context_.config;
  const Policy policy = agent_.policy();
  Protocol protocol = FindProtocol(policy.settings.eval_protocol);
  protocol.episodes = config.upkeep.eval_episodes;
  const std::optional<Evaluation> result = Evaluate(
      {.policy = &policy,
       .protocol = protocol,
       .env = UnderProtocol(config.dqn.policy.env, protocol),
       .seed = Random(config.seed, Purpose::kEvaluation, steps()).Bits(),
       .simd = config.device.simd,
       .should_stop = [&] { return context_.hooks.should_stop() || OutOfTime(seconds()); }},
      context_.make_env, context_.pool);
  if (!result) return;

  logs_->Append(RunLogs::kEvaluations, steps(), seconds(),
                {result->mean, result->deviation, static_cast<double>(protocol.episodes),
                 result->human_normalized.value_or(NAN)});
  evaluated_step_ = steps();
  last_score_ = result->mean;
  const bool best = result->mean > best_score_;
  if (best) {
    SavePolicy(policy, context_.folder.best_policy());
    best_score_ = result->mean;
    best_step_ = steps();
    RecordStatus(RunStatus::State::kRunning);
  }
  context_.hooks.on_message(fmt::format("Evaluation at step {}: {} over {} games{}.", steps(),
                                        FormatScore(result->mean), protocol.episodes,
                                        best ? ", the best so far" : ""));
}

// The checkpoint goes last, so that everything it relies on is on the disk before it is.
void RunLoop::SaveAll() {
  const Stopwatch saving;
  logs_->Sync();
  SavePolicy(agent_.policy(), context_.folder.policy());
  checkpoints_.Save([&](Archive& archive) { State(archive); });
  NoteSave(saving.seconds());
}

void RunLoop::NoteSave(double took_seconds) {
  last_save_ = {seconds(), took_seconds, agent_.status().replay_bytes};
}

// A save takes longer as the replay grows.
bool RunLoop::SaveDue() const {
  constexpr double kOtherBytes = 50e6;  // Roughly, the networks and the cost of syncing.
  const double growth = (static_cast<double>(agent_.status().replay_bytes) + kOtherBytes) /
                        (static_cast<double>(last_save_.replay_bytes) + kOtherBytes);
  const double chosen = context_.config.upkeep.checkpoint_every_seconds;
  const double period =
      chosen > 0 ? chosen : std::max(60.0, 100 * last_save_.took_seconds * growth);
  return seconds_ >= last_save_.at_seconds + period;
}

RunLoop::RunLoop(const RunContext& context, Agent& agent)
    : context_(context),
      agent_(agent),
      checkpoints_(context.folder),
      memory_(context.config.memory_limit_mb) {}

void RunLoop::Start() {
  checkpoints_.Save([&](Archive& archive) { State(archive); });
  NoteSave(0);
}

void RunLoop::Resume() {
  const Stopwatch loading;
  checkpoints_.Load([&](Archive& archive) { State(archive); }, context_.hooks.on_message);
  resumed_ = true;
  earlier_seconds_ = seconds_ - context_.clock.seconds();
  for (int env = 0; env < agent_.actor().envs(); ++env) {
    if (!agent_.actor().restarted(env)) continue;
    context_.hooks.on_message("The games that were in play cannot be restored, so new ones begin.");
    break;
  }
  NoteSave(loading.seconds());
}

void RunLoop::State(Archive& archive) {
  if (archive.loading()) {
    RequireSameIdentity(ReadCheckpointSettings(archive).settings, context_.config);
  } else {
    std::string identity = IdentityOf(context_.config);
    archive("settings", identity);
  }
  const EnvSpec& spec = agent_.actor().spec();
  std::string spaces = spec.spaces.ToJson();
  archive("spaces", spaces);
  if (spaces != spec.spaces.ToJson()) {
    throw InputError("{} has other observations or actions than when the run was saved", spec.name);
  }
  archive("seconds", seconds_);
  archive("games", games_);
  archive("recent_scores", recent_scores_);
  archive("logged_step", logged_step_);
  archive("evaluated_step", evaluated_step_);
  archive("last_score", last_score_);
  archive("best_score", best_score_);
  if (archive.Contains("best_step")) {
    archive("best_step", best_step_);
  } else if (evaluated_step_ > 0) {
    best_step_ = ReadRunStatus(context_.folder).best_step;
  }
  archive.Scope("agent", agent_);
  Archive::Require(recent_scores_.size() <= kScoreGames && games_ >= 0 && games_ <= steps(),
                   "games");
}

std::optional<double> RunLoop::Score() const {
  if (recent_scores_.empty()) return std::nullopt;
  return std::accumulate(recent_scores_.begin(), recent_scores_.end(), 0.0) /
         static_cast<double>(recent_scores_.size());
}

Progress RunLoop::progress() const {
  const StopRule& stop = context_.config.stop;
  // fmin drops the NaN of a run that has neither steps left nor a speed.
  const double seconds_left = std::fmin(
      static_cast<double>(stop.steps - steps()) / steps_per_second_, stop.minutes * 60 - seconds_);
  return {agent_.status(),
          games_,
          Score(),
          seconds_,
          steps_per_second_,
          saving_seconds_,
          Finished() ? 0 : std::max(seconds_left, 0.0)};
}

}  // namespace dqn
