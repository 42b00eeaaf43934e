#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "dqn/base/thread_pool.h"
#include "dqn/env/environment.h"

namespace dqn {

// Starts an environment's next game ahead of time, on its twin. An Atari reset takes as long as 20
// steps, for which all the other threads would wait. The game is the same either way.
class NextGame {
 public:
  explicit NextGame(ThreadPool& pool) : errand_(pool) {}

  // As env->Reset, but it may swap `env` for its twin.
  void Start(std::unique_ptr<Environment>& env, uint64_t seed, std::span<uint8_t> frame) {
    errand_.FinishOrCancel();
    if (std::exchange(ready_seed_, std::nullopt) != seed) return env->Reset(seed, frame);
    std::swap(env, twin_);
    std::ranges::copy(frame_, frame.begin());
  }

  void Prepare(const Environment& env, uint64_t seed) {
    frame_.resize(env.spec().frame.bytes());
    errand_.Offer([this, &env, seed] {
      if (!twin_) twin_ = env.MakeTwin();
      if (!twin_) return;
      twin_->Reset(seed, frame_);
      ready_seed_ = seed;
    });
  }

 private:
  std::unique_ptr<Environment> twin_;
  std::vector<uint8_t> frame_;
  std::optional<uint64_t> ready_seed_;
  ThreadPool::Errand errand_;  // Last, so that it ends first.
};

}  // namespace dqn
