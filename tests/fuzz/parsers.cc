// A libFuzzer target for the parsers that we wrote. DQN_FUZZ names the one to feed. Any end but a
// result or an Error is a fault. `make fuzz` runs each for a few minutes.
#include <cstdlib>
#include <map>

#include "../unit/fixtures.h"
#include "dqn/agent/dqn_agent.h"
#include "dqn/atari/games.h"
#include "dqn/base/file.h"
#include "dqn/policy/policy.h"
#include "dqn/run/resolve.h"

namespace dqn {
namespace {

struct TinyAgent {
  ThreadPool pool{1};
  DqnAgent agent{
      OptionsFrom(TinySettings(),
                  {{"replay_capacity", "30"}, {"prioritized", "true"}, {"noisy", "true"}}),
      1,
      MakeEnvironments(ErraticEnv::Make, {}, 3, pool),
      {},
      pool};

  DqnAgent& After(int rounds) {
    for (int i = 0; i < rounds; ++i) agent.Round();
    return agent;
  }
};

struct Parser {
  void (*parse)(const std::string& input);
  std::string (*example)();
};

// Checksums would stop nearly every input at the door, so the first two go in behind them.
const std::map<std::string, Parser>& Parsers() {
  static const std::map<std::string, Parser> parsers = {
      {"policy",
       {[](const std::string& input) { PolicyFrom(ParseTensors(input)); },
        [] { return SerializePolicy(TinyAgent().After(30).policy()); }}},
      {"checkpoint",
       {[](const std::string& input) {
          TinyAgent tiny;
          Restore(tiny.agent, input);
          tiny.After(2).Measure();
        },
        [] { return Saved(TinyAgent().After(30)); }}},
      {"names",
       {[](const std::string& input) {
          if (!atari::IsOtherGymnasiumId(input)) atari::IdentifyGame(input);
        },
        [] { return std::string("ALE/MsPacmanNoFrameskip-v4"); }}},
      {"settings",
       {[](const std::string& input) {
          const auto identify = [](const std::string& name) {
            return EnvId{name, {{"env", name}}};
          };
          ConfigToml(ResolveConfig({ParseSettings(input, "input"), {}}, {identify, nullptr}));
        },
        [] {
          return std::string("env = 'a'\nsteps = '1M'\nhidden = [8, 8]\n[game.a]\ngamma = 0.5\n");
        }}}};
  return parsers;
}

const Parser* chosen = nullptr;

}  // namespace
}  // namespace dqn

// The first argument is the corpus folder.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  dqn::chosen = &dqn::Parsers().at(std::getenv("DQN_FUZZ"));  // NOLINT(concurrency-mt-unsafe)
  const std::filesystem::path corpus = (*argv)[1];
  if (is_directory(corpus)) dqn::WriteFile(corpus / "example", dqn::chosen->example());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    dqn::chosen->parse({data, data + size});
  } catch (const dqn::Error&) {
    return 0;
  }
  return 0;
}
