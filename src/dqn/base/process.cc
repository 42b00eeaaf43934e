#include "dqn/base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "dqn/base/error.h"
#include "dqn/base/file.h"

namespace dqn {
namespace {

std::vector<char*> Pointers(const Names& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string DescribeErrno(int error) { return std::generic_category().message(error); }

// Async-signal-safe.
bool RedirectDescriptor(int descriptor, const char* path, int flags) {
  const int opened = open(path, flags, 0666);
  return opened == descriptor ||
         (opened >= 0 && dup2(opened, descriptor) >= 0 && close(opened) == 0);
}

// A file in memory. A child process can open its path until it calls exec.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("output", MFD_CLOEXEC)) {
    if (descriptor_ < 0) throw Error("memfd_create failed: {}", DescribeErrno(errno));
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }
  std::string ReadText() const { return ReadFile(path(), 1 << 26); }

 private:
  int descriptor_;
};

}  // namespace

EnvironmentVariables GetEnvironmentVariables() {
  EnvironmentVariables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const size_t separator = text.find('=');
    variables.emplace(text.substr(0, separator), text.substr(separator + 1));
  }
  return variables;
}

// posix_spawn cannot set the parent-death signal.
Process::Process(const Names& command, const std::filesystem::path& output_path,
                 const std::filesystem::path& error_path, const EnvironmentVariables& variables) {
  Names assignments;
  for (const auto& [name, value] : variables) {
    assignments.push_back(fmt::format("{}={}", name, value));
  }
  const std::vector<char*> arguments = Pointers(command);
  const std::vector<char*> environment = Pointers(assignments);
  const pid_t parent_id = getpid();

  std::array<int, 2> errno_pipe{};  // A successful exec closes it unwritten.
  if (pipe2(errno_pipe.data(), O_CLOEXEC) != 0) {
    throw Error("cannot run {}: {}", command[0], DescribeErrno(errno));
  }
  id_ = fork();
  if (id_ == 0) {
    constexpr int kAppendFlags = O_WRONLY | O_CREAT | O_APPEND;
    std::signal(SIGTERM, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent_id &&
        RedirectDescriptor(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        RedirectDescriptor(STDOUT_FILENO, output_path.c_str(), kAppendFlags) &&
        RedirectDescriptor(STDERR_FILENO, error_path.c_str(), kAppendFlags)) {
      execvpe(arguments[0], arguments.data(), environment.data());
    }
    const int error = errno;
    [[maybe_unused]] const ssize_t written_bytes = write(errno_pipe[1], &error, sizeof(error));
    _exit(127);
  }
  int error = id_ < 0 ? errno : 0;
  close(errno_pipe[1]);
  TEMP_FAILURE_RETRY(read(errno_pipe[0], &error, sizeof(error)));
  close(errno_pipe[0]);
  if (error == 0) return;
  if (id_ > 0) Poll(true);
  throw Error("cannot run {}: {}", command[0], DescribeErrno(error));
}

Process::~Process() {
  AskToStop();
  Poll(true);
}

void Process::AskToStop() const {
  if (!status_) kill(id_, SIGTERM);
}

std::optional<int> Process::Poll(bool wait) {
  while (!status_) {
    int status = 0;
    const int ended = waitpid(id_, &status, wait ? 0 : WNOHANG);
    if (ended == 0) break;
    if (ended > 0) status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (ended < 0 && errno != EINTR) status_ = 1;
  }
  return status_;
}

CommandResult RunCommand(const Names& command, const EnvironmentVariables& variables) {
  const MemoryFile output;
  const MemoryFile errors;
  const int status = Process(command, output.path(), errors.path(), variables).Poll(true).value();
  return {status, output.ReadText(), errors.ReadText()};
}

std::string ShellQuoted(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace dqn
