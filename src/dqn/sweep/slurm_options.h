// A sweep's [slurm] table, and how it combines with what the runs need.
#pragma once

#include <cstdint>

#include "dqn/base/settings_file.h"

namespace dqn {

struct SlurmOptions {
  Settings directives;        // sbatch's long options, without their dashes. "false" omits one.
  Names setup;                // Shell lines that run first.
  int max_array_size = 1000;  // Slurm's default MaxArraySize allows this many.
  int max_running_tasks = 0;  // 0 for no limit.
};

// Throws an InputError for a key or a value that a batch script cannot hold.
SlurmOptions ParseSlurmOptions(const TomlTable& table);

struct JobResources {
  int threads = 1;
  int64_t memory_bytes = 0;
  bool needs_gpu = false;
};

// The user's directives, and ours for whatever those do not already request in another form.
Settings MergeDirectives(const SlurmOptions& options, const JobResources& resources);

}  // namespace dqn
