#include "dqn/env/game.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "dqn/base/error.h"
#include "dqn/env/sticky_actions.h"

namespace dqn {
namespace {

class GameEnvironment final : public Environment {
 public:
  GameEnvironment(std::unique_ptr<Game> game, const GameSpec& spec, const EnvOptions& options)
      : game_(std::move(game)),
        encoder_(spec.spaces, options),
        spec_{.name = spec.name,
              .frame = encoder_.shape(),
              .actions = spec.spaces.action.CombinationNames(),
              .spaces = spec.spaces,
              .built_in = false,
              .thread_safe = spec.thread_safe},
        sticky_(options.sticky_actions),
        max_steps_(options.max_game_frames) {
    if (options.sticky_actions > 0 && spec.spaces.masked) {
      throw InputError("sticky_actions could repeat an action that {} has masked", spec.name);
    }
  }

  const EnvSpec& spec() const override { return spec_; }

  void Reset(uint64_t seed, std::span<uint8_t> frame) override {
    steps_ = 0;
    begun_.reset();
    sticky_.Reset(seed);
    game_->Reset(seed);
    encoder_.Encode(game_->Observe(), frame);
  }

  void BeginStep(int action) override {
    begun_ = sticky_.Apply(action);
    game_->BeginStep(*begun_);
  }

  Outcome Step(int action, std::span<uint8_t> frame) override {
    if (!begun_) BeginStep(action);
    Outcome outcome = game_->Step(*std::exchange(begun_, std::nullopt));
    if (!std::isfinite(outcome.reward)) {
      throw InputError("the reward is {}", std::isnan(outcome.reward) ? "NaN" : "infinite");
    }
    outcome.truncated |= ++steps_ >= max_steps_;
    Observation observation = game_->Observe();
    // When a game is over it may well allow nothing.
    if (outcome.game_over() && std::ranges::count(observation.mask, 0) == spec_.action_count()) {
      observation.mask = {};
    }
    encoder_.Encode(observation, frame);
    return outcome;
  }

  std::string GetSharingReason() const override { return game_->GetSharingReason(); }

  Picture Render() override { return game_->Render(); }

 private:
  std::unique_ptr<Game> game_;
  Encoder encoder_;
  EnvSpec spec_;
  StickyActions sticky_;
  int64_t max_steps_;
  int64_t steps_ = 0;
  std::optional<int> begun_;
};

void MarkInapplicable(const Names& options, const std::string& reason, EnvId& id) {
  for (const std::string& option : options) id.inapplicable[option] = reason;
}

void AddVectorDefaults(EnvId& id) {
  id.defaults.insert({{"preset", "classic"}, {"stack_frames", "1"}, {"conv_filters", "[]"}});
  MarkInapplicable(
      {"conv_filters", "conv_kernels", "conv_strides", "conv_padding", "conv_gradient_scale",
       "subtract_background", "pixel_max", "screen", "frame_size", "crop_top", "crop_bottom"},
      "the observation has no image", id);
}

// The first is the network of Young and Tian (2019) for MinAtar.
Settings ChooseGridConvolutions(int height, int width) {
  if (std::min(height, width) >= 3 && std::max(height, width) <= 12) {
    return {{"conv_filters", "[16]"}, {"conv_kernels", "[3]"}, {"conv_strides", "[1]"}};
  }
  return {{"conv_filters", "[16, 32]"},
          {"conv_kernels", "[3, 3]"},
          {"conv_strides", "[1, 2]"},
          {"conv_padding", "same"}};
}

void AddImageDefaults(const Spaces& spaces, const std::vector<Field>& images,
                      const Settings& settings, EnvId& id) {
  const auto is_small = [](std::pair<int, int> sides) {
    return sides.first * sides.second <= Spaces::kMaxGridArea;
  };
  const bool is_grid = is_small(ComputeFrameSides(spaces, 0));
  EnvOptions options;
  if (is_grid) {
    options.frame_size = 0;
    id.defaults["frame_size"] = "0";
  }
  if (const auto given = settings.find("frame_size"); given != settings.end()) {
    OptionsOf(options).Apply({*given});
  }
  const auto [height, width] = ComputeFrameSides(spaces, options.frame_size);
  if (is_grid && is_small({height, width})) {
    id.defaults.merge(ChooseGridConvolutions(height, width));
    // A grid of symbols, unlike a small screen, shows the whole state.
    if (std::ranges::none_of(images, &Field::holds_bytes)) {
      id.defaults.insert({{"preset", "classic"}, {"stack_frames", "1"}});
    }
  }
  // Channels that are neither grey nor RGB are a stack already.
  if (std::ranges::any_of(images, [](const Field& image) {
        return !image.axes.empty() || (image.channels() != 1 && !image.is_rgb());
      })) {
    id.defaults["stack_frames"] = "1";
  }
  if (std::ranges::all_of(images, [&](const Field& image) {
        return image.height() == height && image.width() == width;
      })) {
    MarkInapplicable({"crop_top", "crop_bottom"},
                     "rows are cropped in resizing, and the image has the frame's size already",
                     id);
  }
}

}  // namespace

std::unique_ptr<Environment> EnvironmentOf(std::unique_ptr<Game> game, const EnvOptions& options) {
  if (options.frame_skip != 1) {
    throw InputError("frame_skip is for Atari; {} must repeat actions itself", options.env);
  }
  const GameSpec spec = game->spec();
  return std::make_unique<GameEnvironment>(std::move(game), spec, options);
}

EnvId IdOf(const GameSpec& spec, const Settings& settings) {
  spec.spaces.Check();
  EnvId id{spec.name, {{"env", spec.name}}};
  id.signature = spec.signature;
  // Clipping would change what is maximised, and colour may be all that tells two things apart.
  id.defaults = {{"clip_rewards", "false"},
                 {"screen", "colour"},
                 {"eval_protocol", "greedy"},
                 {"frame_skip", "1"},
                 {"noop_max_frames", "0"}};
  MarkInapplicable(
      {"frame_skip", "max_pool", "noop_max_frames", "full_actions", "mode", "difficulty"},
      "it is an option of the Atari emulator", id);
  MarkInapplicable({"detect_images", "env_processes"}, "it is for Gymnasium's environments", id);
  const auto is_image = [](const Field& field) { return field.kind == Field::Kind::kImage; };
  const auto images =
      spec.spaces.observation | std::views::filter(is_image) | std::ranges::to<std::vector>();
  images.empty() ? AddVectorDefaults(id) : AddImageDefaults(spec.spaces, images, settings, id);
  id.specialize = [spec](const Settings& given) { return IdOf(spec, given); };
  return id;
}

EnvCatalog CatalogOf(const GameSpec& spec, const GameFactory& make) {
  return {[id = IdOf(spec)](const std::string& typed) {
            return typed == id.name ? id : EnvId{typed, {{"env", typed}}};
          },
          [make](const EnvOptions& options) { return EnvironmentOf(make(), options); }};
}

}  // namespace dqn
