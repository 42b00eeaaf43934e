// From what the user gave to a run's settings. Each of these beats the one before: the preset, the
// derived defaults, the run being continued, the settings file, the flags.
#pragma once

#include <filesystem>

#include "dqn/base/settings_file.h"
#include "dqn/env/environment.h"
#include "dqn/run/config.h"

namespace dqn {

struct GivenSettings {
  SettingsFile file;
  Settings flags;
};

// `saved` holds the settings of the run being continued, if any.
Config ResolveConfig(const GivenSettings& given, const EnvCatalog& catalog,
                     const Settings& saved = {});

// Throws an InputError if an option was given that can have no effect on a resolved `config`.
void RequireApplicable(const Config& config);

// A line for a resolved `config`'s overrides, and one for each cause of derived defaults.
Names DescribeOrigins(const Config& config);

// A run's config.toml, or any other settings file.
SettingsFile ReadConfig(const std::filesystem::path& path);
std::string ConfigToml(Config config);

// Whether dqn wrote this text as a run's config.toml.
bool IsRunConfig(std::string_view toml);

}  // namespace dqn
