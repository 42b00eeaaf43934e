// Your own game, in its own terms. Resizing, stacking and checking are done for it.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "dqn/env/encoder.h"

namespace dqn {

struct GameSpec {
  std::string name;
  Spaces spaces;
  bool thread_safe = true;     // Otherwise all instances are used from the thread that trains.
  std::string signature = {};  // As in EnvId.
};

// A run resumes exactly if each game follows from its seed and actions alone. Otherwise the games
// that were in play start afresh.
class Game {
 public:
  virtual ~Game() = default;

  virtual GameSpec spec() const = 0;
  virtual void Reset(uint64_t seed) = 0;
  virtual Outcome Step(int action) = 0;  // An index into the combinations of Spaces::action.
  virtual Observation Observe() = 0;     // Valid until the next call.

  // As in Environment.
  virtual void BeginStep(int /*action*/) {}
  virtual std::string GetSharingReason() const { return {}; }
  virtual Picture Render() { return {}; }
};

using GameFactory = std::function<std::unique_ptr<Game>()>;

// Of the Atari options, those for the screen apply, and `max_game_frames` counts steps.
std::unique_ptr<Environment> EnvironmentOf(std::unique_ptr<Game> game, const EnvOptions& options);

// With the defaults that suit its observations. Of `settings`, only `frame_size` matters.
EnvId IdOf(const GameSpec& spec, const Settings& settings = {});

// A catalog of this one game, under the name in `spec`.
EnvCatalog CatalogOf(const GameSpec& spec, const GameFactory& make);

}  // namespace dqn
