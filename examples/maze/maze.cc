// Defines a game, trains on it, and plays it.
#include <dqn/dqn.h>

#include <cstdio>
#include <string_view>

namespace {

constexpr int kWidth = 9;
constexpr std::string_view kMap =
    "#########"
    "#S  #   #"
    "### # # #"
    "#   # # #"
    "# ### #E#"
    "#     ###"
    "#########";

class Maze final : public dqn::Game {
 public:
  dqn::GameSpec spec() const override {
    return {"maze", {{dqn::Field::Discrete(kMap.size())}, dqn::Choices::OneOf(4)}};
  }

  void Reset(uint64_t /*seed*/) override {
    square_ = kMap.find('S');
    steps_ = 0;
  }

  dqn::Outcome Step(int action) override {
    constexpr int kMoves[] = {-kWidth, kWidth, -1, 1};
    if (kMap[square_ + kMoves[action]] != '#') square_ += kMoves[action];
    const bool out = kMap[square_] == 'E';
    return {.reward = out ? 1.0f : 0.0f, .terminated = out, .truncated = ++steps_ == 2000};
  }

  dqn::Observation Observe() override {
    shown_ = static_cast<float>(square_);
    return {{std::span<const float>(&shown_, 1)}};
  }

 private:
  size_t square_ = 0;
  int steps_ = 0;
  float shown_ = 0;
};

}  // namespace

int main() try {
  const dqn::TrainResult run =
      dqn::Train([] { return std::make_unique<Maze>(); },
                 {{"steps", "60k"}, {"seed", "1"}, {"gamma", "0.9"}, {"n_step", "1"}}, "runs/maze");

  dqn::PolicyActor actor = dqn::LoadPolicy(run.folder / "policy.safetensors").actor();
  Maze maze;
  maze.Reset(0);
  dqn::Outcome outcome;
  int steps = 0;
  for (; !outcome.game_over(); ++steps) outcome = maze.Step(actor.Act(maze.Observe()));
  std::printf("The exit was %s in %d steps.\n", outcome.terminated ? "reached" : "missed", steps);
  return outcome.terminated ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
