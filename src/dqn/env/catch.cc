#include "dqn/env/catch.h"

#include <algorithm>

#include "dqn/base/random.h"
#include "dqn/env/sticky_actions.h"

namespace dqn {
namespace {

constexpr int kSquares = 7;
constexpr int kSquarePixels = 12;
constexpr int kSidePixels = kSquares * kSquarePixels;

class Catch final : public Environment {
 public:
  explicit Catch(const EnvOptions& options)
      : sticky_(options.sticky_actions), max_steps_(options.max_game_frames) {}

  const EnvSpec& spec() const override { return spec_; }

  void Reset(uint64_t seed, std::span<uint8_t> frame) override {
    ball_column_ = Random(seed, Purpose::kGameStart).Below(kSquares);
    sticky_.Reset(seed);
    ball_row_ = 0;
    paddle_column_ = kSquares / 2;
    Draw(frame);
  }

  Outcome Step(int action, std::span<uint8_t> frame) override {
    constexpr int kMoves[] = {0, -1, 1};
    paddle_column_ = std::clamp(paddle_column_ + kMoves[sticky_.Apply(action)], 0, kSquares - 1);
    ++ball_row_;
    Draw(frame);
    if (ball_row_ < kSquares - 1) return {.truncated = ball_row_ >= max_steps_};
    return {.reward = ball_column_ == paddle_column_ ? 1.0f : -1.0f, .terminated = true};
  }

 private:
  void Draw(std::span<uint8_t> frame) const {
    const auto fill = [&](int row, int column, uint8_t grey) {
      for (int y = row * kSquarePixels; y < (row + 1) * kSquarePixels; ++y) {
        std::fill_n(&frame[y * kSidePixels + column * kSquarePixels], kSquarePixels, grey);
      }
    };
    std::ranges::fill(frame, 0);
    fill(kSquares - 1, paddle_column_, 128);
    fill(ball_row_, ball_column_, 255);
  }

  EnvSpec spec_{kCatchName,
                {kSidePixels, kSidePixels},
                {"NOOP", "LEFT", "RIGHT"},
                1,
                "",
                {{Field::Image(kSidePixels, kSidePixels, 1)}, Choices::OneOf(3)}};
  StickyActions sticky_;
  int64_t max_steps_;
  int ball_row_ = 0;
  int ball_column_ = 0;
  int paddle_column_ = 0;
};

}  // namespace

std::unique_ptr<Environment> MakeCatch(const EnvOptions& options) {
  return std::make_unique<Catch>(options);
}

}  // namespace dqn
