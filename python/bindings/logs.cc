// What the report reads of a run: its logs, settings and status.
#include "dqn/run/csv_log.h"
#include "dqn/run/presets.h"
#include "dqn/run/run_status.h"
#include "support.h"

namespace dqn::python {
namespace {

using Path = std::filesystem::path;

std::vector<nb::object> ReadLog(const Path& path, const Names& columns) {
  std::vector<std::vector<double>> table;
  {
    const nb::gil_scoped_release release;
    table = ReadColumns(path, columns);
  }
  std::vector<nb::object> arrays;
  for (std::vector<double>& column : table) arrays.push_back(ArrayOf(std::move(column)));
  return arrays;
}

// The settings that make a run the experiment that it is, and its limits; and the same of its
// preset.
std::pair<Settings, Settings> RunSettings(const Path& run) {
  Settings own = RunFolder::Existing(run).SavedSettings();
  SettingsFile file = ReadPreset(own.at("preset"));
  Settings& for_game = file.games[own.at("env")];
  for_game.merge(file.settings);
  Settings preset = WithDefaults(for_game);

  Config config;
  const Options options = OptionsOf(config);
  for (const Option& option : options.all()) {
    if (option.scope == Scope::kLearning || option.scope == Scope::kLimit) continue;
    own.erase(option.name);
    preset.erase(option.name);
  }
  return {own, preset};
}

}  // namespace

void BindLogs(nb::module_& module) {
  module.attr("UNKNOWN_SIGNATURE") = std::string(Config::kUnknownSignature);
  module.def("read_log", ReadLog);
  module.def("run_settings", RunSettings);
  module.def(
      "run_status",
      [](const Path& run) { return ReadRunStatus(RunFolder::Existing(run)).ToJson(); },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace dqn::python
