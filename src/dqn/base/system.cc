#include "dqn/base/system.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace dqn {
namespace {

namespace fs = std::filesystem;

// The rest of the first line that starts with `key`.
std::string TextAfter(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return "";
}

// Nothing if the file or key is missing, or the value is "max".
std::optional<int64_t> NumberAfter(const fs::path& file, std::string_view key = "") {
  int64_t number = 0;
  if (std::istringstream(TextAfter(file, key)) >> number) return number;
  return std::nullopt;
}

// This process's cgroups and all their ancestors, since a limit on any of them binds us.
// Version 2 has one tree; version 1 has one for each controller.
std::vector<fs::path> CgroupFolders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream lines(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(path).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

std::set<std::string> ListChildProcessIds() {
  std::set<std::string> ids;
  std::error_code no_proc;
  for (const fs::directory_entry& thread : fs::directory_iterator("/proc/self/task", no_proc)) {
    std::ifstream children(thread.path() / "children");
    for (std::string id; children >> id;) ids.insert(id);
  }
  return ids;
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};
constexpr MemoryFiles kCgroupMemoryFiles[] = {
    {"memory.max", "memory.current", "active_file ", "inactive_file "},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
     "total_inactive_file "},
};

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // Flush to zero; denormals are zero.
uint64_t FloatMode() { return _mm_getcsr(); }
void SetFloatMode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
void Pause() { _mm_pause(); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = 1 << 24;
uint64_t FloatMode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void SetFloatMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
void Pause() { asm volatile("yield"); }
#else
#error "dqn supports x86-64 and AArch64"
#endif

}  // namespace

int AllowedCores(const fs::path& root) {
  int64_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  for (const fs::path& folder : CgroupFolders(root)) {
    int64_t quota = NumberAfter(folder / "cpu.cfs_quota_us").value_or(0);
    int64_t period = NumberAfter(folder / "cpu.cfs_period_us").value_or(0);
    std::ifstream(folder / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t AvailableMemoryBytes(const fs::path& root) {
  const auto machine_kib = NumberAfter(root / "proc/meminfo", "MemAvailable:");
  int64_t available = machine_kib ? *machine_kib * 1024 : std::numeric_limits<int64_t>::max() / 2;
  for (const fs::path& folder : CgroupFolders(root)) {
    for (const MemoryFiles& files : kCgroupMemoryFiles) {
      const auto limit = NumberAfter(folder / files.limit);
      if (!limit) continue;
      // The kernel gives up cached files before it kills anything.
      const int64_t held = NumberAfter(folder / files.usage).value_or(0) -
                           NumberAfter(folder / "memory.stat", files.active_cache).value_or(0) -
                           NumberAfter(folder / "memory.stat", files.inactive_cache).value_or(0);
      available = std::min(available, *limit - std::max<int64_t>(held, 0));
    }
  }
  return available;
}

int64_t ResidentMemoryBytes() {
  return NumberAfter("/proc/self/status", "VmRSS:").value_or(0) * 1024;
}

int64_t MeasureMemoryGrowth(const std::function<void()>& action) {
  const std::set<std::string> earlier_children = ListChildProcessIds();
  const int64_t earlier_bytes = ResidentMemoryBytes();
  action();
  int64_t bytes = std::max<int64_t>(ResidentMemoryBytes() - earlier_bytes, 0);
  for (const std::string& id : ListChildProcessIds()) {
    if (earlier_children.contains(id)) continue;
    const fs::path usage = fs::path("/proc") / id / "smaps_rollup";
    bytes += NumberAfter(usage, "Private_Dirty:").value_or(0) * 1024;
  }
  return bytes;
}

std::string ProcessorName() {
  const std::string name = TextAfter("/proc/cpuinfo", "model name\t: ");
  return name.empty() ? "unknown processor" : name;
}

void AdviseHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  if (std::align(kHugePageBytes, kHugePageBytes, memory, bytes) == nullptr) return;
  madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
#endif
}

void SpinPause() { Pause(); }

FlushDenormals::FlushDenormals() : callers_mode_(FloatMode()) {
  SetFloatMode(callers_mode_ | kFlushBits);
}

FlushDenormals::~FlushDenormals() { SetFloatMode(callers_mode_); }

}  // namespace dqn
