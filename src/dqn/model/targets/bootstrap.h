// What a target rule is given, and what it gives back.
#pragma once

#include "dqn/base/batch.h"
#include "dqn/model/head.h"

namespace dqn {

// One transition's outputs, from both networks. `online` and `next_target` are always there.
struct SampleOutputs {
  const float* online;
  const float* target;
  const float* next_online;
  const float* next_target;
  const uint8_t* mask = nullptr;  // The two states' action masks, if there are any.
  const uint8_t* next_mask = nullptr;
};

// Which of the other two a rule reads.
enum class ExtraPass { kNone, kTarget, kNextOnline };

struct Bootstrap {
  float reward;
  float next_value;
  int next_action;  // Whose value that is.
};

}  // namespace dqn
