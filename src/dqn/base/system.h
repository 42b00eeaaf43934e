// What we ask of the operating system and the processor.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace dqn {

// The cores that this process may use, given its affinity mask and its cgroup's quota.
// `root` stands in for "/" in tests.
int AllowedCores(const std::filesystem::path& root = "/");

// How much more memory this process can take before the machine, or a cgroup it is in, runs out.
int64_t AvailableMemoryBytes(const std::filesystem::path& root = "/");

int64_t ResidentMemoryBytes();

// The memory that `action` adds to this process, and that the child processes it starts hold alone.
int64_t MeasureMemoryGrowth(const std::function<void()>& action);

std::string ProcessorName();

inline constexpr size_t kHugePageBytes = 2 << 20;

// For the whole huge pages within this memory.
void AdviseHugePages(void* memory, size_t bytes);

// Tells the core that this is a busy wait.
void SpinPause();

// While it lives, the calling thread treats denormal floats as zero. An optimiser's moments decay
// into that range, where some processors are a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t callers_mode_;
};

}  // namespace dqn
