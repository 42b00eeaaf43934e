#include "dqn/atari/game_quirks.h"

#include <algorithm>
#include <map>

#include "dqn/base/names.h"

namespace dqn::atari {
namespace {

// Each modulus follows from the digits that ALE reads, except Wizard of Wor's, where the game
// itself wraps earlier. ALE already handles the wrap in Asteroids, Centipede, Crazy Climber, Dark
// Chambers, Galaxian, Space Invaders and Tetris. The other games cannot fill their counters.
const std::map<int, Names>& GetGamesByScoreModulus() {
  // clang-format off
  static const std::map<int, Names> games = {
      {10'000, {"frogger", "keystone_kapers", "king_kong", "tutankham"}},
      {100'000, {"carnival", "mr_do", "turmoil"}},
      {200'000, {"wizard_of_wor"}},
      {1'000'000, {
          "air_raid", "alien", "amidar", "assault", "asterix", "atlantis2", "bank_heist",
          "battle_zone", "beam_rider", "berzerk", "chopper_command", "crossbow", "defender",
          "demon_attack", "donkey_kong", "elevator_action", "frostbite", "gopher", "gravitar",
          "hero", "jamesbond", "kangaroo", "klax", "koolaid", "krull", "kung_fu_master",
          "laser_gates", "lost_luggage", "mario_bros", "montezuma_revenge", "ms_pacman",
          "name_this_game", "pacman", "phoenix", "pooyan", "qbert", "riverraid", "road_runner",
          "seaquest", "sir_lancelot", "star_gunner", "time_pilot", "trondead", "up_n_down",
          "venture", "video_pinball", "yars_revenge", "zaxxon"}},
      {10'000'000, {"solaris"}},
      {100'000'000, {"atlantis"}}};
  // clang-format on
  return games;
}

}  // namespace

GameQuirks GetGameQuirks(const std::string& game) {
  GameQuirks quirks{.ends_at_zero_lives = game == "lost_luggage" || game == "wizard_of_wor"};
  for (const auto& [modulus, games] : GetGamesByScoreModulus()) {
    if (std::ranges::contains(games, game)) quirks.score_modulus = modulus;
  }
  return quirks;
}

}  // namespace dqn::atari
