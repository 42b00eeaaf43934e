// Spaces as text, the restoring of episodes, and forced stops.
#include <atomic>
#include <chrono>
#include <sstream>
#include <thread>

#include "dqn/base/stop_signals.h"
#include "dqn/env/game.h"
#include "support.h"

namespace dqn {
namespace {

using namespace std::chrono_literals;

TEST(Spaces, PlainImageKeepsTheTextThatCheckpointsCompare) {
  const Spaces spaces{{Field::Image(8, 9, 3)}, Choices::OneOf(2)};
  EXPECT_EQ(spaces.ToJson(),
            R"({"action":{"shape":[],"sizes":[2],"starts":[0]},"masked":false,"observation":[)"
            R"({"channels_first":false,"items":{"shape":[8,9,3],"sizes":[],"starts":[]},)"
            R"("kind":"image","path":[]}]})");
}

TEST(Spaces, AxesAndBoundsMustFitTheShape) {
  Spaces spaces{{Field::Image(2, 8, 9)}, Choices::OneOf(2)};
  Field& image = spaces.observation[0];
  image.axes = "FHWC";
  EXPECT_INPUT_ERROR(spaces.Check(), "axes");
  image.axes = "FHW";
  image.low = {0};
  image.high = {1};
  EXPECT_INPUT_ERROR(spaces.Check(), "each of its 2 channels");
  image.low = {0, -0.1f};
  image.high = {1, -0.1f};
  EXPECT_INPUT_ERROR(spaces.Check(), "low below");
  image.high = {1, 0.7f};
  EXPECT_EQ(Spaces::FromJson(spaces.ToJson()).observation[0].high, image.high);
}

TEST(Game, SmallImageGetsASmallNetworkUnlessItIsEnlarged) {
  const EnvId id = IdOf({"board", {{Field::Image(7, 7, 3)}, Choices::OneOf(2)}});
  EXPECT_EQ(id.defaults.at("frame_size"), "0");
  EXPECT_EQ(id.defaults.at("conv_kernels"), "[3]");
  EXPECT_FALSE(id.specialize({{"frame_size", "84"}}).defaults.contains("conv_kernels"));
  EXPECT_TRUE(id.inapplicable.contains("env_processes"));
}

TEST(Actor, EpisodeThatReplaysDifferentlyRestartsOnlyInAVersion3Checkpoint) {
  ThreadPool pool(1);
  const auto make_actor = [&](uint64_t seed) {
    return Actor({}, MakeEnvironments(ErraticEnv::Make, {}, 1, pool), {ErraticEnv::kFrame, 4}, seed,
                 pool);
  };
  std::string bytes;
  Archive saving([&](std::string_view part) { bytes += part; });
  make_actor(1).State(saving);

  const auto load_with_another_seed = [&](int version) {
    std::istringstream stream(bytes);
    Archive loading(stream, bytes.size());
    loading.set_version(version);
    Actor actor = make_actor(2);
    actor.State(loading);
    return actor.restarted(0);
  };
  EXPECT_TRUE(load_with_another_seed(3));
  EXPECT_INPUT_ERROR(load_with_another_seed(Archive::kVersion), "does not play as it did");
}

TEST(StopSignals, RepeatedSignalInterruptsOnlyTheUsersCode) {
  static std::atomic<int> interrupt_count = 0;
  const auto previous =
      std::signal(StopSignals::GetInterruptSignal(), [](int /*signal*/) { ++interrupt_count; });
  {
    const StopSignals signals;
    std::raise(SIGUSR1);
    std::raise(SIGTERM);
    EXPECT_EQ(StopSignals::GetForcingSignal(), 0);
    std::this_thread::sleep_for(150ms);
    std::raise(SIGTERM);
    EXPECT_EQ(StopSignals::GetForcingSignal(), SIGTERM);

    std::this_thread::sleep_for(1300ms);  // As a long checkpoint write would.
    EXPECT_EQ(interrupt_count, 0);
    const InterruptibleCall call;
    for (int i = 0; i < 3000 && interrupt_count == 0; ++i) std::this_thread::sleep_for(10ms);
    EXPECT_EQ(interrupt_count, 1);
  }
  EXPECT_EQ(StopSignals::GetForcingSignal(), 0);
  std::signal(StopSignals::GetInterruptSignal(), previous);
}

}  // namespace
}  // namespace dqn
