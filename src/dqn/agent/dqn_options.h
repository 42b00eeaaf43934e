#pragma once

#include "dqn/agent/exploration.h"
#include "dqn/agent/learner.h"
#include "dqn/env/actor.h"
#include "dqn/policy/policy.h"
#include "dqn/replay/prioritized_sampler.h"

namespace dqn {

struct DqnOptions {
  PolicySettings policy;
  ActorOptions actor;
  EpsilonSchedule exploration;
  ScheduledReplayOptions replay;
  PriorityOptions priority;
  LearnerOptions learner;
  float reward_unit = 1;  // NaN for auto.
  int64_t search_after_steps = 0;
  int64_t warmup_steps = 50'000;
  int64_t learn_every_steps = 4;
  double average_weights = 0;
  double divergence_factor = 100;

  Network NetworkFor(const EnvSpec& spec) const {
    NetworkOptions options = policy.network;
    options.readout = learner.readout();
    return {options, spec.frame, spec.action_count()};
  }

  // The replay must wait for the longest of the returns.
  ReplayOptions ReplayForAllPhases() const {
    return {replay.replay_capacity, replay.gamma.GetMax(), replay.n_step.GetMax()};
  }

  void Describe(Options& options) {
    policy.env.Describe(options);
    policy.network.Describe(options);
    actor.Describe(options);
    options.AddNumberOrAuto("reward_unit", reward_unit, {1e-30, 1e30},
                            "The loss sees rewards divided by this, and Q-values are multiplied "
                            "back. auto measures the "
                            "rewards, so that their scale does not matter.");
    exploration.Describe(options);
    options.Add("search_after_steps", search_after_steps, {0, kMaxSteps},
                "If no reward has come by then, random actions are held for a while, and epsilon "
                "starts over and falls from the first reward; 0 for never.");
    replay.Describe(options);
    priority.Describe(options);
    learner.Describe(options);
    options.Add("warmup_steps", warmup_steps, {0, kMaxSteps},
                "Steps of random play before the first update.");
    options.Add("learn_every_steps", learn_every_steps, {1, kMaxSteps}, "Steps for each update.");
    options.Add("average_weights", average_weights, {0, 1},
                "The policy is the weights' average over about this last share of the run.");
    options.Section("Divergence", Scope::kUpkeep);
    options.Add(
        "divergence_factor", divergence_factor, {0, 1e12},
        "Stop if a Q-value is this many times the largest reward over 1 - gamma. 0 turns off that "
        "check, and the check for a dead layer.");
  }
};

}  // namespace dqn
