#pragma once

#include "dqn/base/settings_file.h"

namespace dqn {

// The files in presets/. The first line of each is a comment that says what it is.
const SettingsShelf& Presets();

// A preset may name another as its `preset`. This returns its settings on top of that one's.
SettingsFile ReadPreset(std::string_view name);

}  // namespace dqn
