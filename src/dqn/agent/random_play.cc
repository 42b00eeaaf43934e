#include "dqn/agent/random_play.h"

#include "dqn/base/error.h"
#include "dqn/base/random.h"
#include "dqn/env/frame_stack.h"
#include "dqn/replay/replay.h"

namespace dqn {

RandomPlay::RandomPlay(Environment& env, StackShape stack) {
  constexpr int kSteps = 6 * FrameStore::kBlockFrames;
  constexpr int kStepsPerState = 4;
  const EnvSpec& spec = env.spec();
  Replay replay({.replay_capacity = kSteps}, stack, 1, spec.action_count());
  FrameStack frames(stack);
  Random random(0, Purpose::kDiagnostics);
  const auto remember = [&] {
    replay.Append(0,
                  {{frames.newest().begin(), frames.newest().end()}, 0, 0, EpisodeEnd::kNone, {}});
  };
  const auto reset = [&] {
    env.Reset(random.Bits(), frames.newest());
    frames.Restart();
  };

  if (!spec.built_in) {
    remember();  // A black frame, as the first one's dictionary.
    const int64_t before = replay.bytes();
    CallUserCode(reset, [&] { return spec.name + " failed in its first reset"; });
    remember();
    bytes_per_replay_step = replay.bytes() - before;
    return;
  }
  reset();
  for (int i = 1; i <= kSteps; ++i) {
    remember();
    if (env.Step(random.Below(spec.action_count()), frames.Advance()).game_over()) reset();
    if (i % kStepsPerState == 0) {
      states.append_range(frames.pixels());
    }
  }
  bytes_per_replay_step = replay.bytes() / kSteps;
}

}  // namespace dqn
