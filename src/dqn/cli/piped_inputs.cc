#include "dqn/cli/piped_inputs.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "dqn/base/error.h"
#include "dqn/base/file.h"
#include "dqn/base/settings_file.h"
#include "dqn/policy/policy.h"

namespace dqn::cli {
namespace {

// Returns the copy's path. Standard input keeps its path, so that messages name what the user
// typed.
std::string CopyToMemoryFile(const std::string& path, size_t max_bytes) {
  const std::string bytes = ReadFile(path, max_bytes);
  const int descriptor = memfd_create("dqn-input", 0);
  const bool is_stdin = path == "/dev/stdin";
  if (descriptor < 0 || write(descriptor, bytes.data(), bytes.size()) != std::ssize(bytes) ||
      (is_stdin && dup2(descriptor, STDIN_FILENO) < 0)) {
    throw Error("cannot buffer {}: {}", path, std::generic_category().message(errno));
  }
  return is_stdin ? path : fmt::format("/dev/fd/{}", descriptor);
}

}  // namespace

Names BufferPipedInputs(Names args) {
  for (size_t i = 1; i < args.size(); ++i) {
    const size_t value_start = args[i].starts_with("--") ? args[i].find('=') + 1 : 0;
    const std::string flag =
        FoldName(value_start > 0 ? args[i].substr(0, value_start - 1) : args[i - 1]);
    const std::string path = args[i].substr(value_start);
    std::error_code unreadable;
    if (flag == "out" || !std::filesystem::is_fifo(path, unreadable)) continue;
    const bool is_settings = flag == "config" || FoldName(args[0]) == "sweep";
    args[i].replace(value_start, std::string::npos,
                    CopyToMemoryFile(path, is_settings ? kMaxSettingsBytes : kMaxPolicyBytes));
  }
  return args;
}

}  // namespace dqn::cli
