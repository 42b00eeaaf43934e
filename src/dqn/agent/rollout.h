#pragma once

#include "dqn/agent/exploration.h"
#include "dqn/base/error.h"
#include "dqn/env/environment.h"
#include "dqn/env/frame_stack.h"
#include "dqn/policy/q_function.h"

namespace dqn {

// One game that is played for its score, a step at a time. It follows from the seed and its number.
class Rollout {
 public:
  // Without a network it plays at random. Both must outlive it. A network that has noise
  // gets a new draw at every step, as in DQN Zoo.
  Rollout(Environment& env, QFunction* network, double epsilon, uint64_t seed, int game)
      : env_(env),
        network_(network),
        epsilon_(network != nullptr ? epsilon : 1),
        seed_(seed),
        episode_index_(game),
        random_(seed, Purpose::kEvaluation, game),
        stack_(network != nullptr ? network->stack() : StackShape{env.spec().frame, 1}) {
    InEnv([&] { env.Reset(random_.Bits(), stack_.newest()); });
    stack_.Restart();
  }

  // Returns the action that it took.
  int Step() {
    std::optional<int> action =
        Explore(epsilon_, env_.spec().action_count(), stack_.mask(), random_);
    if (!action) action = ChooseAction();
    ++steps_;
    InEnv([&] { outcome_ = env_.Step(*action, stack_.Advance()); });
    score_ += outcome_.reward;
    return *action;
  }

  std::span<const uint8_t> state() const { return stack_.pixels(); }
  const Outcome& outcome() const { return outcome_; }  // Of the last step.
  double score() const { return score_; }

 private:
  int ChooseAction() {
    if (!network_->has_noise()) return network_->Greedy(state());
    return network_->ChooseNoisyAction(
        state(), Random(seed_, Purpose::kWeightNoise, episode_index_, steps_));
  }

  template <class Code>
  void InEnv(const Code& code) {
    if (env_.spec().built_in) return code();
    CallUserCode(code, [&] {
      return fmt::format("{} failed at step {} of an evaluation game", env_.spec().name, steps_);
    });
  }

  Environment& env_;
  QFunction* network_;
  double epsilon_;
  uint64_t seed_;
  int episode_index_;
  Random random_;
  FrameStack stack_;
  Outcome outcome_;
  int64_t steps_ = 0;
  double score_ = 0;
};

}  // namespace dqn
