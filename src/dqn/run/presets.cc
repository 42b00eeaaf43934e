#include "dqn/run/presets.h"

namespace dqn {

const SettingsShelf& Presets() {
  static const SettingsShelf shelf("preset", {
#include "presets.inc"
                                             });
  return shelf;
}

SettingsFile ReadPreset(std::string_view name) {
  SettingsFile file = Presets().Parse(name);
  if (const auto base = file.settings.extract("preset")) {
    SettingsFile inherited = ReadPreset(base.mapped());
    file.settings.merge(inherited.settings);
    file.games.merge(inherited.games);
  }
  return file;
}

}  // namespace dqn
