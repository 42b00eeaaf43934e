// The papers' ways of scoring an agent. Each is a file in protocols/.
#pragma once

#include <optional>
#include <string>

#include "dqn/base/options.h"

namespace dqn {

struct Protocol {
  std::string name;
  int episodes = 0;
  double epsilon = 0;
  Settings env_settings;  // How games start, and where they are cut off.

  // 0 at the published random score and 100 at the human one, if the protocol has them for `game`.
  std::optional<double> HumanNormalized(const std::string& game, double score) const;

  // The published random and human scores, by game.
  std::map<std::string, std::pair<double, double>> Baselines() const;

  // The parts that a user may change.
  void Describe(Options& options);
};

Names ProtocolNames();

// Throws an InputError for an unknown name.
Protocol FindProtocol(const std::string& name);

}  // namespace dqn
