// The memory that a run will need, worked out before it allocates any.
#pragma once

#include "dqn/agent/random_play.h"
#include "dqn/backend/pass_memory.h"
#include "dqn/env/actor.h"
#include "dqn/run/config.h"
#include "dqn/run/memory_guard.h"

namespace dqn {

StackShape GetStackShape(const Config& config, const EnvSpec& spec);

// The part of an estimate that has to be measured on the environment.
struct MemoryProfile {
  EnvSpec spec;
  int64_t process_bytes = 0;   // The program, its libraries, the sample and the first environment.
  int64_t instance_bytes = 0;  // Of each further environment.
  int64_t replay_step_bytes = 0;
  PassProfile pass = {};
};

// Configs with equal keys have the same profile.
std::string GetMemoryProfileKey(const Config& config);

// Call it while one instance of the environment exists.
MemoryProfile MeasureMemoryProfile(const Config& config, const EnvSpec& spec,
                                   const RandomPlay& sample);

// Sets a user's environment's `instance_bytes`, by adding a few of the run's instances to the one
// in `envs`.
void MeasureInstances(const Config& config, const EnvFactory& make_env, ThreadPool& pool,
                      Environments& envs, MemoryProfile& profile);

MemoryNeed EstimateMemory(const Config& config, const MemoryProfile& profile);

}  // namespace dqn
