#include "dqn/atari/atari_env.h"

#include <algorithm>
#include <utility>

#include "dqn/atari/emulator.h"
#include "dqn/atari/games.h"
#include "dqn/atari/screen_reducer.h"
#include "dqn/base/error.h"
#include "dqn/base/random.h"
#include "dqn/env/sticky_actions.h"

namespace dqn::atari {
namespace {

constexpr int kNoop = 0;
constexpr int kMinFrameSize = 8;

class AtariEnv final : public Environment {
 public:
  explicit AtariEnv(const EnvOptions& options)
      : options_(options),
        emulator_(FindRom(options.env), options.mode, options.difficulty),
        codes_(emulator_.Actions(options.full_actions)),
        spec_{emulator_.game(),
              {options.frame_size, options.frame_size},
              {},
              options.frame_skip,
              emulator_.md5(),
              {{Field::Image(emulator_.screen_height(), ScreenReducer::kScreenWidth, 3)},
               Choices::OneOf(static_cast<int>(codes_.size()))}},
        reducer_(emulator_.screen_height(), emulator_.palette(), spec_.frame, options.crop_top,
                 options.crop_bottom) {
    spec_.emulator_version = "ALE " + Emulator::Version();
    spec_.default_variant = emulator_.is_default_variant();
    for (const int code : codes_) spec_.actions.push_back(Emulator::ActionName(code));
    if (options.screen == Screen::kColour) {
      throw InputError("screen colour is not offered for Atari");
    }
    if (options.screen == Screen::kPalette) {
      spec_.frame = {emulator_.screen_height(), ScreenReducer::kScreenWidth};
    }
  }

  const EnvSpec& spec() const override { return spec_; }

  std::unique_ptr<Environment> MakeTwin() const override {
    return std::make_unique<AtariEnv>(options_);
  }

  void Reset(uint64_t seed, std::span<uint8_t> frame) override {
    Random start(seed, Purpose::kGameStart);
    emulator_.Reset(static_cast<uint32_t>(start.Bits()));
    sticky_.Reset(seed);
    game_frames_ = 0;
    unreported_points_ = 0;
    const int noops = options_.noop_max_frames == 0 ? 0 : 1 + start.Below(options_.noop_max_frames);
    for (int i = 0; i < noops; ++i) PlayFrame(kNoop);
    Show(emulator_.screen().data(), frame);
  }

  Outcome Step(int action, std::span<uint8_t> frame) override {
    const int lives_before = emulator_.lives();
    const uint8_t* pooled_with = emulator_.screen().data();
    for (int i = 1; i <= options_.frame_skip && !Ended(); ++i) {
      if (i == options_.frame_skip && options_.max_pool) {
        earlier_screen_.assign_range(emulator_.screen());
        pooled_with = earlier_screen_.data();
      }
      PlayFrame(codes_[action]);
    }
    Show(pooled_with, frame);
    return {.reward = static_cast<float>(std::exchange(unreported_points_, 0)),
            .terminated = emulator_.game_over(),
            .truncated = Ended() && !emulator_.game_over(),
            .life_lost = emulator_.HasLostLife(lives_before)};
  }

  Picture Render() override {
    return {emulator_.screen_height(), ScreenReducer::kScreenWidth, emulator_.ScreenRgb()};
  }

 private:
  void Show(const uint8_t* pooled_with, std::span<uint8_t> frame) {
    if (options_.screen == Screen::kPalette) {
      std::ranges::copy(emulator_.screen(), frame.begin());
    } else {
      reducer_.Reduce(pooled_with, emulator_.screen().data(), frame);
    }
  }

  void PlayFrame(int code) {
    unreported_points_ += emulator_.Act(sticky_.Apply(code));
    ++game_frames_;
  }

  bool Ended() const { return emulator_.game_over() || game_frames_ >= options_.max_game_frames; }

  EnvOptions options_;
  Emulator emulator_;
  std::vector<int> codes_;  // By action.
  EnvSpec spec_;
  ScreenReducer reducer_;
  std::vector<uint8_t> earlier_screen_;

  StickyActions sticky_{options_.sticky_actions};
  int64_t game_frames_ = 0;
  int64_t unreported_points_ = 0;  // Points won during the no-ops go to the first step.
};

}  // namespace

std::unique_ptr<Environment> MakeAtari(const EnvOptions& options) {
  if (options.frame_size < kMinFrameSize) {
    throw InputError("frame_size is {}; for Atari it must be at least {}", options.frame_size,
                     kMinFrameSize);
  }
  return std::make_unique<AtariEnv>(options);
}

}  // namespace dqn::atari
