// q_values POLICY STATES: prints the Q-values of the raw states in a file, one to a line.
#include <fmt/format.h>

#include <exception>

#include "dqn/base/file.h"
#include "dqn/policy/q_function.h"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  dqn::QFunction network(dqn::LoadPolicy(argv[1]));
  const std::string states = dqn::ReadFile(argv[2], 1 << 30);
  fmt::print("{}\n",
             fmt::join(network.QValues(std::vector<uint8_t>(states.begin(), states.end())), "\n"));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
