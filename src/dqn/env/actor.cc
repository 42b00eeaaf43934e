#include "dqn/env/actor.h"

#include <algorithm>

#include "dqn/base/error.h"
#include "dqn/base/hash.h"
#include "dqn/base/random.h"

namespace dqn {

void ActorOptions::Describe(Options& options) {
  options.Section("Training games");
  options.Add("envs", envs, {1, 1024}, "Games played side by side.");
  options.Add("clip_rewards", clip_rewards, "Learn from rewards limited to [-1, 1].");
  options.Add("life_loss_terminal", life_loss_terminal,
              "Learn as if a lost life ended the episode. The game goes on.");
}

Environments MakeEnvironments(const EnvFactory& make, const EnvOptions& options, int count,
                              ThreadPool& pool, Environments envs) {
  if (envs.empty()) envs.push_back(make(options));
  const int given = static_cast<int>(envs.size());
  envs.resize(count);
  pool.ForIf(envs[0]->spec().thread_safe, count - given, [&](int i) {
    envs[given + i] = make(options);
    if (const std::string reason = envs[given + i]->GetSharingReason(); !reason.empty()) {
      throw InputError(
          "envs asks for more independent instances of {} than can be made: {}. Fix that, or set "
          "envs = {}",
          envs[0]->spec().name, reason, given + i);
    }
  });
  return envs;
}

template <class Body>
void Actor::ForEachEnv(const Body& body) {
  pool_.ForIf(spec().thread_safe, envs(), [&](int env) {
    if (spec().built_in) return body(env);
    CallUserCode(
        [&] { body(env); },
        [&] { return fmt::format("{} failed at step {}", spec().name, steps_ + env + 1); });
  });
}

Actor::Actor(const ActorOptions& options, Environments envs, StackShape stack, uint64_t seed,
             ThreadPool& pool)
    : options_(options), spec_(envs.at(0)->spec()), stack_(stack), seed_(seed), pool_(pool) {
  for (auto& env : envs) {
    players_.push_back({std::move(env), FrameStack(stack), std::make_unique<NextGame>(pool)});
  }
  ForEachEnv([&](int env) { StartGame(env); });
}

Stacks Actor::States(std::span<const int> envs) const {
  Stacks stacks{this, {}};
  for (const int env : envs) {
    for (int back = stack_.frames; back > 0; --back) {
      stacks.frames.push_back((players_[env].frames_seen - back) * this->envs() + env);
    }
  }
  return stacks;
}

const uint8_t* Actor::Read(FrameId id, std::span<uint8_t> /*scratch*/) const {
  const Player& player = players_[id % envs()];
  const int64_t place = id / envs() - (player.frames_seen - stack_.frames);
  return &player.stack.pixels()[place * stack_.frame.bytes()];
}

void Actor::Step(std::span<const int> actions, std::span<Experience> experience) {
  if (!spec().built_in) ForEachEnv([&](int env) { players_[env].env->BeginStep(actions[env]); });
  std::vector<std::optional<GameResult>> ended(envs());
  ForEachEnv([&](int env) { StepOne(env, actions[env], experience[env], ended[env]); });
  steps_ += envs();
  for (const auto& game : ended) {
    if (game) games_.push_back(*game);
  }
}

std::span<const GameResult> Actor::GamesAfter(int64_t step) const {
  return {std::ranges::upper_bound(games_, step, {}, &GameResult::step), games_.end()};
}

void Actor::StepOne(int env, int action, Experience& step, std::optional<GameResult>& ended) {
  Player& player = players_[env];
  const std::span<const uint8_t> newest = player.stack.newest();
  step.frame.assign_range(newest);
  step.action = action;

  const Outcome outcome = Play(player, action);
  step.reward = options_.clip_rewards ? std::clamp(outcome.reward, -1.0f, 1.0f) : outcome.reward;
  step.end = EndOf(outcome);
  step.discarded = outcome.discarded;
  if (step.end == EpisodeEnd::kTruncated) step.final_frame.assign_range(newest);
  if (!outcome.game_over()) return;
  if (!outcome.discarded) {
    ended = {steps_ + env + 1, player.score, std::ssize(player.actions), !outcome.terminated};
  }
  ++player.game;
  StartGame(env);
}

void Actor::StartGame(int env) {
  Player& player = players_[env];
  const auto seed_of = [&](int64_t game) {
    return Random(seed_, Purpose::kGameSeed, env, game).Bits();
  };
  player.next_game->Start(player.env, seed_of(player.game), player.stack.newest());
  constexpr int kLeastThreads = 4;  // Fewer find other work during a reset.
  if (pool_.threads() >= kLeastThreads) {
    player.next_game->Prepare(*player.env, seed_of(player.game + 1));
  }
  player.stack.Restart();
  player.frames_seen += stack_.frames;
  player.actions.clear();
  player.score = 0;
}

Outcome Actor::Play(Player& player, int action) const {
  const Outcome outcome = player.env->Step(action, player.stack.Advance());
  player.actions.push_back(static_cast<uint16_t>(action));
  player.score += outcome.reward;
  const bool terminal = EndOf(outcome) == EpisodeEnd::kTerminal;
  if (terminal) player.stack.Restart();
  player.frames_seen += terminal ? stack_.frames : 1;
  return outcome;
}

EpisodeEnd Actor::EndOf(const Outcome& outcome) const {
  if (outcome.terminated || (outcome.life_lost && options_.life_loss_terminal)) {
    return EpisodeEnd::kTerminal;
  }
  return outcome.truncated ? EpisodeEnd::kTruncated : EpisodeEnd::kNone;
}

void Actor::AbandonGames(int64_t steps) {
  steps_ = steps;
  games_.clear();
  abandoned_ = 1;
}

void Actor::State(Archive& archive) {
  constexpr int64_t kMaxCount = 2 * static_cast<int64_t>(kMaxSteps);
  archive("steps", steps_);
  Archive::Require(steps_ >= 0 && steps_ <= kMaxCount, "steps");
  archive("abandoned", abandoned_);
  std::vector<uint64_t> hashes;
  for (Player& player : players_) {
    archive("game", player.game);
    Archive::Require(player.game >= 0 && player.game <= kMaxCount, "game");
    archive("actions", player.actions);
    archive("stack_hash", hashes.emplace_back(Hash(player.stack.pixels())));
  }
  if (!archive.loading()) return;
  ForEachEnv([&](int env) {
    Player& player = players_[env];
    player.restarted = abandoned_ != 0 || !PlayAgain(env, hashes[env]);
    if (!player.restarted) return;
    // Version 3 did not count a fall to 0 lives as a lost life, so its stacks may differ.
    if (abandoned_ == 0 && spec().built_in && archive.version() > 3) {
      throw InputError("{} does not play as it did when the run was saved", spec().name);
    }
    ++player.game;
    StartGame(env);
  });
  abandoned_ = 0;
}

// Returns whether the game came out as before.
bool Actor::PlayAgain(int env, uint64_t expected_hash) {
  Player& player = players_[env];
  const std::vector<uint16_t> actions = player.actions;
  StartGame(env);
  const bool in_play = std::ranges::all_of(actions, [&](int action) {
    const uint8_t* mask = player.stack.mask();
    return action < spec().action_count() && (mask == nullptr || mask[action] != 0) &&
           !Play(player, action).game_over();
  });
  return in_play && Hash(player.stack.pixels()) == expected_hash;
}

}  // namespace dqn
