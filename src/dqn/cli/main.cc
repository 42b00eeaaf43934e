// The command without Python. What needs Python, it hands over to `python -m dqn`.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "dqn/base/error.h"
#include "dqn/base/file.h"
#include "dqn/cli/cli.h"
#include "dqn/cli/piped_inputs.h"

namespace {

[[noreturn]] void HandOver(const dqn::Names& args) {
  const char* chosen = std::getenv("DQN_PYTHON");  // NOLINT(concurrency-mt-unsafe)
  // -P keeps a folder called dqn, in the current one, from standing in for the package.
  std::vector<const char*> command = {chosen != nullptr ? chosen : DQN_PYTHON, "-P", "-m", "dqn"};
  for (const std::string& arg : args) command.push_back(arg.c_str());
  command.push_back(nullptr);
  execvp(command[0], const_cast<char* const*>(command.data()));
  throw dqn::Error(
      "this needs the Python package, and {} cannot be run; set DQN_PYTHON to a Python that has it",
      command[0]);
}

}  // namespace

int main(int argc, char** argv) try {
  dqn::ReserveStandardDescriptors();
  // Only the inputs show whether Python is needed, and it then has to read them again.
  const dqn::Names args = dqn::cli::BufferPipedInputs({argv + 1, argv + argc});
  std::error_code unknown;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", unknown);
  return dqn::cli::Main(args,
                        {{unknown ? argv[0] : self.string()},
                         [&](const std::string& /*id*/) -> dqn::EnvCatalog { HandOver(args); },
                         [&](const auto&... /*parsed*/) { HandOver(args); }});
} catch (const std::exception& error) {
  std::fprintf(stderr, "dqn: %s\n", error.what());
  return dynamic_cast<const dqn::InputError*>(&error) != nullptr ? dqn::kBadInput : dqn::kFailed;
}
