// What a program needs to train on its own game, and to play a policy. docs/cpp.md has an example.
#pragma once

#include "dqn/base/error.h"
#include "dqn/env/game.h"
#include "dqn/policy/policy_actor.h"
#include "dqn/run/scoring.h"
#include "dqn/run/train.h"
