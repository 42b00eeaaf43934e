// Reads settings of format version 1, which had head_start_* options in place of schedules.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dqn/base/archive.h"
#include "dqn/base/options.h"

namespace dqn {

// The option's own spelling, if `name` is one that only version 1 has.
std::optional<std::string> FindRetiredOption(std::string_view name);

// For flags and keywords. Throws an InputError that gives the replacement, if `name` is retired.
void RefuseRetiredOption(std::string_view name);

// Replaces the retired options in `settings` by schedules of gamma, n_step and target.
void MigrateHeadStart(const Settings& defaults, Settings& settings);

// Adds the options that version 1 lacks, with the values that keep its behaviour.
void AddVersion1Behavior(Settings& settings);

// Whether a version 1 run can have `value` without its user having asked for it.
bool CouldBeVersion1Default(const std::string& name, const std::string& value,
                            const std::string& current_default);

struct CheckpointSettings {
  Settings settings;  // Migrated.
  // A version 3 checkpoint can record a switch to longer returns. It is now part of n_step.
  bool has_fallback = false;
};
CheckpointSettings ReadCheckpointSettings(Archive& archive);

}  // namespace dqn
