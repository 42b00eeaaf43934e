#include <ale/ale_interface.hpp>
#include <cmath>
#include <map>

#include "dqn/atari/atari_env.h"
#include "dqn/atari/emulator.h"
#include "dqn/atari/fast_6502.h"
#include "dqn/atari/games.h"
#include "dqn/atari/screen_reducer.h"
#include "dqn/base/hash.h"
#include "dqn/base/random.h"
#include "support.h"

namespace dqn::atari {
namespace {

// The reducer's slow twin: the mean of a rectangle, whose edges may cut through pixels.
double AreaMean(const std::vector<int>& grey, double top, double bottom, double left,
                double right) {
  double sum = 0;
  for (int y = static_cast<int>(top); y < bottom - 1e-9; ++y) {
    for (int x = static_cast<int>(left); x < right - 1e-9; ++x) {
      sum += grey.at(y * 160 + x) * (std::min(y + 1.0, bottom) - std::max<double>(y, top)) *
             (std::min(x + 1.0, right) - std::max<double>(x, left));
    }
  }
  return sum / ((bottom - top) * (right - left));
}

TEST(ScreenReducer, AgreesWithItsPlainTwin) {
  Random random = TestRandom(1);
  GreyPalette palette;
  for (uint8_t& grey : palette) grey = random.Below(256);
  for (const auto& [height, side, top, bottom] : {std::array{210, 84, 0, 0},
                                                  {210, 84, 18, 8},
                                                  {250, 84, 0, 0},
                                                  {214, 9, 1, 0},
                                                  {210, 256, 0, 3}}) {
    ScreenReducer reducer(height, palette, {side, side}, top, bottom);
    std::vector<uint8_t> first(height * size_t{160});
    std::vector<uint8_t> second = first;
    std::vector<uint8_t> frame(static_cast<size_t>(side) * side);
    for (const int changes : {0, 3, 100'000, 1, 20}) {
      for (int i = 0; i < changes; ++i) {
        (i % 2 == 0 ? first : second)[random.Below(first.size())] = random.Below(256);
      }
      reducer.Reduce(first.data(), second.data(), frame);
      std::vector<int> grey(first.size());
      for (size_t i = 0; i < grey.size(); ++i) {
        grey[i] = std::max(palette[first[i]], palette[second[i]]);
      }
      const double rows = static_cast<double>(height) / (top + side + bottom);
      const double columns = 160.0 / side;
      for (int i = 0; i < side * side; ++i) {
        const int y = top + i / side;
        const int x = i % side;
        ASSERT_NEAR(frame[i],
                    AreaMean(grey, y * rows, (y + 1) * rows, x * columns, (x + 1) * columns),
                    0.500001);
      }
    }
  }
}

struct Playthrough {
  uint64_t hash = 0;
  int steps = 0;
  int lives_lost = 0;
  Outcome last;
};

Playthrough Play(Environment& env, uint64_t seed, int max_steps) {
  Random random = TestRandom(0);
  std::vector<uint8_t> frame(env.spec().frame.bytes());
  env.Reset(seed, frame);
  Playthrough play{Hash(frame), 0, 0, {}};
  for (; play.steps < max_steps && !play.last.game_over(); ++play.steps) {
    play.last = env.Step(random.Below(env.spec().action_count()), frame);
    play.hash = Hash(frame, play.hash + std::lround(play.last.reward));
    play.lives_lost += play.last.life_lost ? 1 : 0;
  }
  return play;
}

TEST(Fast6502, GivesAlesOwnScreensAndStatesInEveryGame) {
  ale::Logger::setMode(ale::Logger::Error);
  const auto play = [](const std::string& game, bool fast) {
    ale::ALEInterface ale;
    ale.setInt("random_seed", 0);
    ale.loadROM(FindRom(game));
    if (fast) UseFast6502(ale.theOSystem->console().system());
    ale.reset_game();
    const ale::ActionVect actions = ale.getMinimalActionSet();
    uint64_t screens = 0;
    for (int frame = 0; frame < 400; ++frame) {
      ale.act(actions[Random(1, Purpose::kExploration, frame / 8).Below(actions.size())]);
      screens = Hash(std::span(ale.getScreen().getArray(), ale.getScreen().arraySize()), screens);
    }
    return std::pair(screens, Hash(ale.cloneState().serialize()));
  };
  for (const std::string& game : GameNames()) {
    EXPECT_EQ(play(game, true), play(game, false)) << game;
  }
}

TEST(AtariEnv, AGameDoesNotDependOnThoseBeforeIt) {
  for (const char* game : {"breakout", "qbert", "chopper_command", "demon_attack"}) {
    const EnvOptions options{.env = game, .sticky_actions = 0.25};
    const auto used = MakeAtari(options);
    const uint64_t other = Play(*used, 1, 2000).hash;
    const uint64_t expected = Play(*MakeAtari(options), 2, 2000).hash;
    EXPECT_EQ(Play(*used, 2, 2000).hash, expected) << game;
    EXPECT_NE(other, expected) << game;
  }
}

TEST(AtariEnv, TellsLostLivesGameOverAndTheFrameCapApart) {
  const Playthrough whole = Play(*MakeAtari({.env = "breakout"}), 1, 10'000);
  EXPECT_EQ(whole.lives_lost, 4);
  EXPECT_TRUE(whole.last.terminated && !whole.last.truncated);

  const Playthrough cut =
      Play(*MakeAtari({.env = "breakout", .noop_max_frames = 0, .max_game_frames = 40}), 1, 10'000);
  EXPECT_EQ(cut.steps, 10);
  EXPECT_TRUE(cut.last.truncated && !cut.last.terminated);
}

int PlayRandomFrame(Emulator& emulator, uint64_t seed, int frame) {
  const std::vector<int> codes = emulator.Actions(false);
  return emulator.Act(codes[Random(seed, Purpose::kExploration, frame / 6).Below(codes.size())]);
}

TEST(Emulator, AFallToZeroLivesIsALostLifeOnlyIfPlayContinues) {
  for (const auto& [game, expected] : {std::pair{"atlantis", true},
                                       {"bank_heist", true},
                                       {"qbert", false},
                                       {"lost_luggage", false},
                                       {"wizard_of_wor", false}}) {
    Emulator emulator(FindRom(game), -1, 0);
    emulator.Reset(1);
    for (int frame = 0; emulator.lives() > 0 && frame < 30'000; ++frame) {
      PlayRandomFrame(emulator, 1, frame);
    }
    ASSERT_EQ(emulator.lives(), 0) << game;
    EXPECT_EQ(emulator.HasLostLife(1), expected) << game;
  }
}

// Plays at random until the next nonzero reward, and returns it. 0 if the game ends first.
int PlayUntilReward(Emulator& emulator, uint64_t seed = 1) {
  for (int frame = 0; frame < 5000 && !emulator.game_over(); ++frame) {
    if (const int reward = PlayRandomFrame(emulator, seed, frame); reward != 0) return reward;
  }
  return 0;
}

TEST(Emulator, AScoreCounterThatWrapsKeepsTheScore) {
  struct Counter {
    const char* game;
    int modulus;
    std::map<int, uint8_t> maximum;  // Decimal digits, by address.
  };
  const auto fill = [](int low, int middle, int high) {
    return std::map<int, uint8_t>{{low, 0x99}, {middle, 0x99}, {high, 0x99}};
  };
  for (const Counter& counter :
       std::vector<Counter>{{"asterix", 1'000'000, fill(0xe0, 0xdf, 0xde)},
                            {"video_pinball", 1'000'000, fill(0xb0, 0xb2, 0xb4)},
                            {"up_n_down", 1'000'000, fill(0x82, 0x81, 0x80)},
                            {"demon_attack", 1'000'000, fill(0x85, 0x83, 0x81)},
                            {"atlantis", 100'000'000, fill(0xa2, 0xa3, 0xa1)},
                            {"tutankham", 10'000, {{0x9c, 0x99}, {0x9a, 0x99}}},
                            {"mr_do", 100'000, {{0x82, 0x99}, {0x83, 0x99}}},
                            {"wizard_of_wor", 200'000, {{0x86, 0x99}, {0x88, 0x19}}},
                            {"space_invaders", 10'000, {{0xe8, 0x99}, {0xe6, 0x99}}}}) {
    Emulator emulator(FindRom(counter.game), -1, 0);
    int score = 0;
    // Random play may end a game without scoring.
    for (int seed = 1, reward = 0; reward == 0 && seed <= 20; ++seed) {
      emulator.Reset(seed);
      score = 0;
      for (int frame = 0; frame < 100; ++frame) score += PlayRandomFrame(emulator, seed, frame);
      for (const auto& [address, digits] : counter.maximum) emulator.SetRam(address, digits);
      score += emulator.Act(0);
      reward = PlayUntilReward(emulator, seed);
      score += reward;
    }
    EXPECT_GE(score, counter.modulus) << counter.game;
    EXPECT_LT(score, counter.modulus + 5000) << counter.game;
  }
}

TEST(Emulator, PenaltiesStayNegative) {
  for (const char* game : {"pong", "skiing", "journey_escape"}) {
    Emulator emulator(FindRom(game), -1, 0);
    emulator.Reset(1);
    EXPECT_LT(PlayUntilReward(emulator), 0) << game;
  }
  EXPECT_EQ(GetGameQuirks("carnival").CorrectReward(-500), -500);  // Its counter also wraps.
}

TEST(AtariEnv, AlwaysStickyActionsNeverServe) {
  EXPECT_EQ(Play(*MakeAtari({.env = "breakout", .sticky_actions = 1}), 1, 300).lives_lost, 0);
}

TEST(AtariEnv, OffersActionSetsModesAndDifficulties) {
  EXPECT_EQ(MakeAtari({.env = "breakout"})->spec().actions,
            (Names{"NOOP", "FIRE", "RIGHT", "LEFT"}));
  EXPECT_EQ(MakeAtari({.env = "breakout", .full_actions = true})->spec().action_count(), 18);
  const uint64_t plain = Play(*MakeAtari({.env = "space_invaders"}), 1, 100).hash;
  EXPECT_NE(Play(*MakeAtari({.env = "space_invaders", .mode = 1}), 1, 100).hash, plain);
  EXPECT_NE(Play(*MakeAtari({.env = "space_invaders", .difficulty = 1}), 1, 100).hash, plain);
  EXPECT_NO_THROW(MakeAtari({.env = "backgammon"}));
  EXPECT_INPUT_ERROR(MakeAtari({.env = "pong", .mode = 9}),
                     "pong has no mode 9; choose from: 0, 1");
}

TEST(IdentifyGame, KnowsEverySpelling) {
  for (const char* name :
       {"ms_pacman", "MsPacman", "MS_PACMAN", "ms-pacman", "Ms Pacman", "ALE/MsPacman"}) {
    EXPECT_EQ(IdentifyGame(name).implied, (Settings{{"env", "ms_pacman"}})) << name;
  }
  EXPECT_EQ(IdentifyGame("ALE/Pong-v5").implied.at("sticky_actions"), "0.25");
  EXPECT_EQ(IdentifyGame("PongNoFrameskip-v4").implied.at("sticky_actions"), "0");
  EXPECT_EQ(IdentifyGame(FindRom("qbert")).name, "qbert");
  EXPECT_INPUT_ERROR(IdentifyGame("brekout"), "nearest: breakout");
  EXPECT_INPUT_ERROR(IdentifyGame("ALE/Pung-v5"), "nearest: pong");
  EXPECT_INPUT_ERROR(IdentifyGame("Pong-v4"), "random number of frames");
  EXPECT_INPUT_ERROR(IdentifyGame("roms/pong.bin"), "no ROM file");
}

TEST(IdentifyGame, ClaimsOnlyTheIdsThatAleRegisters) {
  for (const char* id : {"Blackjack-v1", "Tetris-v0", "Pong-v1", "Pong-v5", "mine/Pong-v4",
                         "mine:PongNoFrameskip-v4", "ale_py:Blackjack-v1", "MineNoFrameskip-v4"}) {
    EXPECT_TRUE(IsOtherGymnasiumId(id)) << id;
  }
  for (const char* id : {"blackjack", "ALE/Blackjack-v5", "ale_py:ALE/Blackjack-v5"}) {
    EXPECT_FALSE(IsOtherGymnasiumId(id)) << id;
    EXPECT_EQ(IdentifyGame(id).name, "blackjack") << id;
  }
  for (const std::string id : {"ALE/Pong-v5", "PongNoFrameskip-v4", "PongNoFrameskip-v0"}) {
    EXPECT_FALSE(IsOtherGymnasiumId("ale_py:" + id)) << id;
    EXPECT_EQ(IdentifyGame("ale_py:" + id).implied, IdentifyGame(id).implied) << id;
  }
}

TEST(IdentifyGame, NamesTheRemedyForAnUnsupportedId) {
  for (const auto& [id, remedy] :
       {std::pair{"ALE/UpNDown-ram-v5", R"(make("ale_py:ALE/UpNDown-v5", obs_type="ram"))"},
        {"Pong-ram-v0", "obs_type"},
        {"ale_py:Pong-ramNoFrameskip-v4", "obs_type"},
        {"PongDeterministic-v4", "use pong, PongNoFrameskip-v4 or ALE/Pong-v5"},
        {"ALE/TicTacToe3D-v4", "use tic_tac_toe_3d or ALE/TicTacToe3D-v5"},
        {"ale_py:ALE/Pung-v5", "nearest: pong"},
        {"CartPole", "needs its version"}}) {
    EXPECT_FALSE(IsOtherGymnasiumId(id)) << id;
    EXPECT_INPUT_ERROR(IdentifyGame(id), remedy);
  }
}

}  // namespace
}  // namespace dqn::atari
