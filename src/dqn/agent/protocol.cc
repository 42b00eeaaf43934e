#include "dqn/agent/protocol.h"

#include "dqn/base/settings_file.h"

namespace dqn {
namespace {

const SettingsShelf& Protocols() {
  static const SettingsShelf shelf("protocol", {
#include "protocols.inc"
                                               });
  return shelf;
}

}  // namespace

std::map<std::string, std::pair<double, double>> Protocol::Baselines() const {
  std::map<std::string, std::pair<double, double>> baselines;
  for (const auto& [game, scores] : Protocols().Parse(name).games) {
    Options baseline;
    baseline.Add("random", baselines[game].first, {-kInfinity, kInfinity}, "");
    baseline.Add("human", baselines[game].second, {-kInfinity, kInfinity}, "");
    baseline.Apply(scores);
  }
  return baselines;
}

std::optional<double> Protocol::HumanNormalized(const std::string& game, double score) const {
  const auto baselines = Baselines();
  if (!baselines.contains(game)) return std::nullopt;
  const auto [random, human] = baselines.at(game);
  return 100 * (score - random) / (human - random);
}

void Protocol::Describe(Options& options) {
  options.Section("Protocol");
  options.Add("episodes", episodes, {1, 1e6}, "Games to play.");
  options.Add("epsilon", epsilon, {0, 1}, "Share of random actions.");
}

Names ProtocolNames() { return Protocols().names(); }

Protocol FindProtocol(const std::string& name) {
  Protocol protocol;
  protocol.name = Protocols().Name(name);
  protocol.env_settings = Protocols().Parse(name).settings;
  const Options own = OptionsOf(protocol);
  for (const Option& option : own.all()) {
    option.parse(protocol.env_settings.extract(option.name).mapped());
  }
  return protocol;
}

}  // namespace dqn
