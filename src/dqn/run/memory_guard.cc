#include "dqn/run/memory_guard.h"

#include <algorithm>

#include "dqn/base/error.h"
#include "dqn/base/system.h"

namespace dqn {
namespace {

constexpr int64_t kReserveBytes = 32 << 20;  // Left for saving.
constexpr int64_t kGrowthBetweenChecks = 2 << 20;

}  // namespace

std::string SizeText(int64_t bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  return megabytes < 1000 ? fmt::format("{:.0f} MB", megabytes)
                          : fmt::format("{:.1f} GB", megabytes / 1000);
}

int64_t MemoryGuard::AvailableBytes() const {
  const int64_t available = AvailableMemoryBytes();
  return limit_bytes_ == 0 ? available : std::min(available, limit_bytes_ - ResidentMemoryBytes());
}

std::string MemoryGuard::Admit(const MemoryNeed& need) const {
  const int64_t fixed = need.fixed_bytes + kReserveBytes;
  const int64_t replay = need.replay_bytes();
  const int64_t available = AvailableBytes() + ResidentMemoryBytes();
  if (fixed + replay <= available) {
    return fmt::format(
        "It will need about {} of memory, {} of it for the replay{}.",
        SizeText(need.fixed_bytes + replay), SizeText(replay),
        need.gpu_bytes > 0 ? fmt::format(", and {} on the GPU", SizeText(need.gpu_bytes)) : "");
  }
  // Later frames are often busier than the first, so the suggestion leaves room for twice as much.
  const int64_t fitting_steps =
      (available - fixed) / (2 * need.bytes_per_replay_step) / 1000 * 1000;
  throw InputError("this run needs about {} of memory, and {} is available; {}",
                   SizeText(fixed + replay), SizeText(available),
                   fitting_steps > 0 ? fmt::format("--replay-capacity {} would fit", fitting_steps)
                                     : "even without a replay it needs " + SizeText(fixed) +
                                           ", so use a smaller batch_size, envs or network");
}

bool MemoryGuard::RunningOut(const AgentStatus& status) {
  if (status.replay_bytes < checked_replay_bytes_ + kGrowthBetweenChecks) return false;
  checked_replay_bytes_ = status.replay_bytes;
  return AvailableBytes() < kReserveBytes;
}

}  // namespace dqn
