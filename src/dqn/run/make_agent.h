#pragma once

#include <memory>
#include <string>

#include "dqn/run/config.h"
#include "dqn/run/memory_estimate.h"

namespace dqn {

struct NewAgent {
  std::unique_ptr<Agent> agent;
  std::string memory_note;  // A sentence on what it will need.
};

// Checks first that the memory will do, and that a GPU computes as the CPU does.
NewAgent MakeAgent(const Config& config, const EnvFactory& make_env, const CustomRules& rules,
                   ThreadPool& pool);

}  // namespace dqn
