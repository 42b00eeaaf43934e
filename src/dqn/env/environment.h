#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "dqn/base/batch.h"
#include "dqn/base/options.h"
#include "dqn/env/spaces.h"

namespace dqn {

enum class Screen { kGrey, kColour, kPalette };

// What is played, and how its screen becomes a frame. A policy file keeps all of it.
struct EnvOptions {
  static constexpr int kMaxFrameSide = 256;

  std::string env;
  int frame_skip = 4;
  bool max_pool = true;
  Screen screen = Screen::kGrey;
  int frame_size = 84;  // 0 for the image's own size.
  int crop_top = 0;
  int crop_bottom = 0;
  int noop_max_frames = 30;
  double sticky_actions = 0;
  bool full_actions = false;
  int mode = -1;
  int difficulty = 0;
  int64_t max_game_frames = 108'000;
  bool detect_images = false;
  bool env_processes = false;

  void Describe(Options& options);
};

struct EnvSpec {
  std::string name;  // The same however the user spelt it.
  FrameShape frame;
  Names actions;
  int frames_per_step = 1;
  std::string checksum = {};  // Of the ROM, if there is one.
  Spaces spaces = {};         // What frames and actions stand for, outside.
  bool built_in = true;       // Ours: it repeats itself, and a few extra steps do no harm.
  bool thread_safe = true;    // Otherwise it is made and used on the thread that started the job.
  std::string emulator_version = {};  // Empty if there is no emulator.
  bool default_variant = true;  // False in another mode or difficulty than published scores have.

  int action_count() const { return static_cast<int>(actions.size()); }
};

struct Outcome {
  float reward = 0;  // Unclipped.
  bool terminated = false;
  bool truncated = false;  // By a time limit.
  bool life_lost = false;
  // The step was not taken, because the episode was lost while its simulator was lent out. It is
  // also `truncated`.
  bool discarded = false;

  bool game_over() const { return terminated || truncated; }
};

// Red, green and blue bytes, row by row.
struct Picture {
  int height = 0;
  int width = 0;
  std::vector<uint8_t> rgb;
};

// One game. It never resets itself and never stacks frames. Every game must end. If it is built in,
// it must follow from its seed and actions alone, whatever was played before.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual const EnvSpec& spec() const = 0;

  // Another that plays the same from any seed, if resets are slow enough to want one. Any thread
  // may ask at any time.
  virtual std::unique_ptr<Environment> MakeTwin() const { return nullptr; }

  // Both write the new frame to `frame`.
  virtual void Reset(uint64_t seed, std::span<uint8_t> frame) = 0;
  virtual Outcome Step(int action, std::span<uint8_t> frame) = 0;

  // Announces the next Step's action, so that an environment in another process can get going.
  virtual void BeginStep(int /*action*/) {}

  // Why it takes turns with another environment on one simulator. Empty if it does not.
  virtual std::string GetSharingReason() const { return {}; }

  // What a person would see now. Empty if the frame is all there is.
  virtual Picture Render() { return {}; }
};

// May be called from several threads at once. Throws an InputError for options that it cannot
// honour.
using EnvFactory = std::function<std::unique_ptr<Environment>(const EnvOptions&)>;

// What a name that a user typed stands for.
struct EnvId {
  std::string name;            // As in EnvSpec.
  Settings implied;            // `env`, and whatever else the name means, such as sticky actions.
  Settings defaults = {};      // What suits it better than a preset's value.
  Settings inapplicable = {};  // The options that have no effect on it, each with the reason.
  std::string signature = {};  // Tells apart environments of one name: arguments and wrappers.
  // If set, gives the id whose defaults and inapplicable options suit these settings.
  std::function<EnvId(const Settings&)> specialize = {};
};

// The environments that a program offers.
struct EnvCatalog {
  std::function<EnvId(const std::string& typed)> identify;
  EnvFactory make;
};

}  // namespace dqn
