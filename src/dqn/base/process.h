// Other programs. No shell ever reads their arguments.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "dqn/base/names.h"

namespace dqn {

using EnvironmentVariables = std::map<std::string, std::string>;

// Those of this process.
EnvironmentVariables GetEnvironmentVariables();

// A child process. It receives SIGTERM if the thread that started it ends, even by SIGKILL.
class Process {
 public:
  // Its standard output and standard error are appended to the two files, which may be the same.
  Process(const Names& command, const std::filesystem::path& output_path,
          const std::filesystem::path& error_path, const EnvironmentVariables& variables);
  ~Process();  // Asks it to stop, if it has not ended, and waits.
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void AskToStop() const;

  // The exit status, or 128 plus the signal that ended it. Nothing while it runs.
  std::optional<int> Poll(bool wait = false);

 private:
  int id_ = 0;
  std::optional<int> status_;
};

struct CommandResult {
  int exit_status = 0;
  std::string standard_output;
  std::string standard_error;
};

// Runs a program to its end. Throws an Error if it cannot be started.
CommandResult RunCommand(const Names& command,
                         const EnvironmentVariables& variables = GetEnvironmentVariables());

// As one word of a POSIX shell's command.
std::string ShellQuoted(const std::string& text);

}  // namespace dqn
