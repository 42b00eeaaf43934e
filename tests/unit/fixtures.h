// Small inputs for the tests and the fuzzer.
#pragma once

#include <sstream>
#include <string>

#include "dqn/agent/dqn_options.h"
#include "dqn/base/archive.h"
#include "dqn/base/error.h"
#include "dqn/base/random.h"
#include "dqn/env/environment.h"

namespace dqn {

inline Random TestRandom(uint64_t seed) { return {seed, Purpose::kDiagnostics}; }

template <class Stateful>
std::string Saved(Stateful& object) {
  std::string bytes;
  Archive archive([&](std::string_view piece) { bytes += piece; });
  object.State(archive);
  return bytes;
}

template <class Stateful>
void Restore(Stateful& object, const std::string& bytes) {
  std::istringstream stream(bytes);
  Archive archive(stream, bytes.size());
  object.State(archive);
}

// Cuts the bytes short, or flips one bit. Half of the time it aims at the start, where headers are.
inline std::string Damaged(std::string bytes, Random& random) {
  const size_t at =
      random.Below(random.Chance(0.5) ? std::min<size_t>(bytes.size(), 2000) : bytes.size());
  if (random.Chance(0.3)) return bytes.substr(0, at);
  bytes[at] = static_cast<char>(bytes[at] ^ (1 << random.Below(8)));
  return bytes;
}

// Tiny frames, and rewards, lost lives, terminals and time limits that come at random. All of it
// depends on the seed and on every action so far.
class ErraticEnv final : public Environment {
 public:
  static constexpr FrameShape kFrame{8, 8};

  static std::unique_ptr<Environment> Make(const EnvOptions& /*options*/ = {}) {
    return std::make_unique<ErraticEnv>();
  }

  const EnvSpec& spec() const override { return spec_; }

  void Reset(uint64_t seed, std::span<uint8_t> frame) override {
    history_ = seed;
    Step(0, frame);
  }

  Outcome Step(int action, std::span<uint8_t> frame) override {
    Random random = TestRandom(history_ + action);
    history_ = random.Bits();
    for (uint8_t& pixel : frame) pixel = random.Chance(0.2) ? random.Below(256) : 7;
    return {.reward = static_cast<float>(random.Below(7) - 3),
            .terminated = random.Chance(0.04),
            .truncated = random.Chance(0.04),
            .life_lost = random.Chance(0.08)};
  }

 private:
  EnvSpec spec_{"erratic", kFrame, {"A", "B", "C"},
                1,         "",     {{Field::Image(8, 8, 1)}, Choices::OneOf(3)}};
  uint64_t history_ = 0;
};

// An agent that is small enough for ErraticEnv, with every source of state in use.
inline Settings TinySettings() {
  return {{"conv_filters", "5"},
          {"conv_kernels", "4"},
          {"conv_strides", "2"},
          {"hidden", "9"},
          {"dueling", "true"},
          {"subtract_background", "true"},
          {"envs", "3"},
          {"n_step", "3"},
          {"replay_capacity", "300"},
          {"warmup_steps", "50"},
          {"batch_size", "8"},
          {"learn_every_steps", "2"},
          {"target_sync_steps", "40"},
          {"epsilon_decay_steps", "200"}};
}

inline Settings RainbowSwitches() {
  return {{"target", "double"}, {"dueling_streams", "true"}, {"prioritized", "true"},
          {"noisy", "true"},    {"loss", "categorical"},     {"categorical_atoms", "11"}};
}

inline Settings SarsaSettings() {
  return {{"envs", "2"},           {"warmup_steps", "30"},
          {"gamma", "0.8"},        {"learning_rate", "0.5"},
          {"clip_rewards", "no"},  {"life_loss_terminal", "no"},
          {"epsilon_start", "0.2"}};
}

inline DqnOptions OptionsFrom(const Settings& settings, const Settings& changes = {}) {
  DqnOptions options;
  OptionsOf(options).Apply(settings);
  OptionsOf(options).Apply(changes);
  return options;
}

}  // namespace dqn
