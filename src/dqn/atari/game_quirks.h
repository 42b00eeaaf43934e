// What ALE's scores and life counts mean in particular games.
#pragma once

#include <string>

namespace dqn::atari {

struct GameQuirks {
  // The score at which the counter that ALE reads wraps to 0. 0 if it needs no correction.
  int score_modulus = 0;
  // The life count reaches 0 when the last life is lost, some frames before ALE ends the episode.
  bool ends_at_zero_lives = false;

  // ALE's reward is the counter's change, so a wrap appears as a loss of nearly the whole modulus.
  // Real penalties are far smaller.
  int CorrectReward(int reward) const {
    return reward < -score_modulus / 2 ? reward + score_modulus : reward;
  }
};

// `game` is a name from GameNames.
GameQuirks GetGameQuirks(const std::string& game);

}  // namespace dqn::atari
