#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dqn/env/environment.h"

namespace dqn::cli {

// The catalog that has this Gymnasium id.
using GymnasiumEnvs = std::function<EnvCatalog(const std::string& id)>;

// What the program around Main provides: the parts that are written in Python.
struct Host {
  Names self;  // The command that starts this program again.
  GymnasiumEnvs gymnasium;

  // watch, explain, report or export, with its own flags, and those that say how games are played.
  std::function<void(const std::string& command, const Names& paths, const Settings& own,
                     const Settings& play)>
      draw;

  bool runs_user_code = false;  // What that prints is then kept out of the results.
};

// Atari, catch, and Gymnasium's environments.
EnvCatalog AllEnvs(const GymnasiumEnvs& gymnasium);

// The dqn command. `args` leaves out the program's name. Returns the exit status.
int Main(std::vector<std::string> args, const Host& host);

}  // namespace dqn::cli
