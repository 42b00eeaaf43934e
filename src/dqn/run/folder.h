// A run's folder: the names in it, and who may write there.
#pragma once

#include <filesystem>
#include <optional>

#include "dqn/base/file.h"
#include "dqn/run/config.h"

namespace dqn {

class RunFolder {
 public:
  using Path = std::filesystem::path;

  // Where a run goes if the user does not say.
  static Path DefaultPath(const Config& config);

  static std::string GameName(const Config& config);  // For use in a path.

  // A policy file stands for itself, and a run for its latest policy.
  static Path PolicyIn(const Path& run_or_policy);

  // Only looks. Throws an InputError unless the folder is absent, empty, or a run that can go on.
  explicit RunFolder(Path path);

  // A directory that Claim creates: `base`, or the first of `base`-2, `base`-3, ... that is free.
  static RunFolder Numbered(Path base);

  // Any run's folder, to read from.
  static RunFolder Existing(Path path) { return {std::move(path), true}; }

  // Once it is claimed, this follows the directory if it is moved.
  Path path() const { return directory_ ? directory_->GetCurrentPath() : path_; }
  bool started() const { return started_; }  // It has a checkpoint.
  Settings SavedSettings() const;            // Migrated. Empty for a new run.

  // Creates the folder if need be, and keeps other processes out of it until this object goes.
  void Claim();

  Path config() const { return path() / "config.toml"; }
  Path episodes() const { return path() / "episodes.csv"; }
  Path metrics() const { return path() / "metrics.csv"; }
  Path evaluations() const { return path() / "evaluations.csv"; }
  Path invocations() const { return path() / "invocations.jsonl"; }
  Path status() const { return path() / "status.json"; }
  Path lock_file() const { return path() / ".lock"; }
  Path score(const std::string& which) const { return path() / (which + ".json"); }
  Path policy() const { return path() / kPolicyName; }
  Path best_policy() const { return path() / "best.safetensors"; }
  Path early_policy(int64_t step) const;
  Path checkpoint() const { return path() / "checkpoint.dqn"; }
  Path previous_checkpoint() const { return path() / "checkpoint.previous.dqn"; }

 private:
  static constexpr char kPolicyName[] = "policy.safetensors";

  RunFolder(Path path, bool started) : path_(std::move(path)), started_(started) {}

  bool Inspect() const;
  void CreateDirectory();

  Path path_;
  bool started_;
  bool numbered_ = false;
  std::optional<Directory> directory_;
  std::optional<FileLock> lock_;
};

}  // namespace dqn
