// Plays the training games: resets, stacking, reward clipping and life loss all happen here.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "dqn/base/archive.h"
#include "dqn/base/thread_pool.h"
#include "dqn/env/environment.h"
#include "dqn/env/frame_stack.h"
#include "dqn/env/next_game.h"

namespace dqn {

struct ActorOptions {
  int envs = 1;
  bool clip_rewards = true;
  bool life_loss_terminal = true;

  void Describe(Options& options);
};

// A whole game: all lives, unclipped.
struct GameResult {
  int64_t step = 0;  // The agent step at which it ended.
  double score = 0;
  int64_t length_steps = 0;
  bool truncated = false;
};

using Environments = std::vector<std::unique_ptr<Environment>>;

// Adds to `envs` until there are `count`.
Environments MakeEnvironments(const EnvFactory& make, const EnvOptions& options, int count,
                              ThreadPool& pool, Environments envs = {});

class Actor final : private FrameSource {
 public:
  Actor(const ActorOptions& options, Environments envs, StackShape stack, uint64_t seed,
        ThreadPool& pool);

  const EnvSpec& spec() const { return spec_; }
  int envs() const { return static_cast<int>(players_.size()); }
  int64_t steps() const { return steps_; }  // Summed over environments.

  // The current states of some of the environments, valid until the next Step.
  Stacks States(std::span<const int> envs) const;
  const FrameStack& stack(int env) const { return players_[env].stack; }
  const FrameSource& frames() const { return *this; }

  // One step in each environment. Both spans have one item for each.
  void Step(std::span<const int> actions, std::span<Experience> experience);

  // The games that ended since the last call, in order.
  std::vector<GameResult> TakeGames() { return std::exchange(games_, {}); }
  // Those of them that ended after this step. They stay to be taken.
  std::span<const GameResult> GamesAfter(int64_t step) const;

  // After a failure: goes back to this step, and gives up the games in play. Only saving may
  // follow.
  void AbandonGames(int64_t steps);

  // Saves each game in play as its actions so far, and loads it by playing them again. An
  // emulator's own saved state would be incomplete, and tied to its version.
  void State(Archive& archive);

  // Whether loading had to start a new game, because the old one was given up or did not repeat.
  bool restarted(int env) const { return players_[env].restarted; }

 private:
  struct Player {
    std::unique_ptr<Environment> env;
    FrameStack stack;
    std::unique_ptr<NextGame> next_game;
    int64_t game = 0;
    std::vector<uint16_t> actions = {};
    double score = 0;
    int64_t frames_seen = 0;  // Numbers the stack's frames.
    bool restarted = false;
  };

  const uint8_t* Read(FrameId id, std::span<uint8_t> scratch) const override;
  int64_t ring_frames() const override { return int64_t{envs()} * stack_.frames; }
  template <class Body>
  void ForEachEnv(const Body& body);
  void StepOne(int env, int action, Experience& step, std::optional<GameResult>& ended);
  void StartGame(int env);
  Outcome Play(Player& player, int action) const;
  EpisodeEnd EndOf(const Outcome& outcome) const;
  bool PlayAgain(int env, uint64_t expected_hash);

  ActorOptions options_;
  EnvSpec spec_;
  StackShape stack_;
  uint64_t seed_;
  ThreadPool& pool_;
  std::vector<Player> players_;
  int64_t steps_ = 0;
  uint8_t abandoned_ = 0;
  std::vector<GameResult> games_;
};

}  // namespace dqn
