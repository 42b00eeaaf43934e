#include "dqn/run/folder.h"

#include <utility>

#include "dqn/base/error.h"
#include "dqn/run/resolve.h"
#include "dqn/run/run_status.h"

namespace dqn {

namespace fs = std::filesystem;

std::string RunFolder::GameName(const Config& config) {
  // What comes before a colon is a module, or marks a function.
  return FileName(config.game.substr(config.game.find(':') + 1)) +
         (config.dqn.policy.env.sticky_actions > 0 ? "-sticky" : "");
}

fs::path RunFolder::DefaultPath(const Config& config) {
  return fs::path("runs") /
         fmt::format("{}-{}{}", GameName(config), config.preset,
                     config.seed == Config::kNoSeed ? "" : fmt::format("-seed{}", config.seed));
}

fs::path RunFolder::PolicyIn(const Path& run_or_policy) {
  std::error_code unreadable;
  const RunFolder parent = Existing(run_or_policy.parent_path());
  // Earlier releases kept a copy of the latest policy under this name until the first evaluation.
  if (run_or_policy == parent.best_policy() && fs::is_regular_file(parent.config(), unreadable) &&
      IsRunConfig(ReadFile(parent.config(), kMaxSettingsBytes)) &&
      ReadRunStatus(parent).best_step == 0) {
    throw InputError(
        "cannot load {}: the run has no best policy, since it has had no periodic evaluation. Use "
        "its final policy, {}, or train with eval_every_steps from 1 to steps",
        run_or_policy.string(), parent.policy().string());
  }
  return fs::is_directory(run_or_policy, unreadable) ? run_or_policy / kPolicyName : run_or_policy;
}

fs::path RunFolder::early_policy(int64_t step) const {
  return path() / fmt::format("policy-{}.safetensors", step);
}

RunFolder RunFolder::Numbered(Path base) {
  RunFolder directory(std::move(base), false);
  directory.numbered_ = true;
  return directory;
}

RunFolder::RunFolder(Path path) : path_(std::move(path)) {
  try {
    started_ = Inspect();
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot use {} as a run's folder: {}", path_.string(), error.code().message());
  }
}

// A new run writes its settings, then a checkpoint, and only then anything that could be lost.
bool RunFolder::Inspect() const {
  if (!fs::exists(path_)) return false;
  if (fs::exists(checkpoint()) || fs::exists(previous_checkpoint())) return true;
  const bool is_run =
      fs::is_regular_file(config()) && IsRunConfig(ReadFile(config(), kMaxSettingsBytes));
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const Path& file = entry.path();
    if (file == lock_file() || (is_run && file == config())) continue;
    if (file == AtomicFile::PartialPath(config()) ||
        file == AtomicFile::PartialPath(checkpoint())) {
      continue;
    }
    if (is_run) {
      throw InputError("the run in {} has no checkpoint, so it cannot go on; give another --out",
                       path_.string());
    }
    throw InputError("{} is not a run's folder, and is not empty; give another --out",
                     path_.string());
  }
  return false;
}

Settings RunFolder::SavedSettings() const {
  if (numbered_ || !fs::exists(config())) return {};
  return WithDefaults(ReadConfig(config()).settings);
}

// Only one process can create a directory, so parallel callers get different numbers.
void RunFolder::CreateDirectory() {
  const std::string base = path_.string();
  std::error_code error;
  for (int number = 2; !fs::create_directories(path_, error) && !error && numbered_; ++number) {
    path_ = fmt::format("{}-{}", base, number);
  }
  if (error) throw InputError("cannot create {}: {}", path_.string(), error.message());
}

void RunFolder::Claim() {
  if (lock_) return;
  CreateDirectory();
  directory_.emplace(path_);
  lock_.emplace(lock_file());
  if (!lock_->held() || Inspect() != started_) {
    throw InputError("the run in {} is in use by another process", path_.string());
  }
}

}  // namespace dqn
