#include <map>
#include <memory>

#include "dqn/base/json.h"
#include "dqn/base/stopwatch.h"
#include "dqn/base/system.h"
#include "dqn/cli/command.h"
#include "dqn/run/make_agent.h"

namespace dqn::cli {
namespace {

struct BenchSettings {
  int64_t untimed_steps = 0;
  int64_t timed_steps = 20'000;

  void Describe(Options& options) {
    options.Section("Benchmark");
    options.Add("untimed_steps", untimed_steps, {0, kMaxSteps},
                "Steps of learning before the clock starts.");
    options.Add("timed_steps", timed_steps, {1, kMaxSteps}, "Steps to time; 20,000 by default.");
  }
};

// Returns the steps taken.
int64_t Advance(Agent& agent, int64_t steps) {
  const int64_t start = agent.status().steps;
  while (agent.status().steps < start + steps) {
    agent.Round();
    agent.TakeGames();
  }
  return agent.status().steps - start;
}

ExitStatus RunBench(const GivenSettings& given, const Settings& own_flags, bool json,
                    const Host& host) {
  BenchSettings bench;
  OptionsOf(bench).Apply(own_flags);
  const EnvCatalog catalog = AllEnvs(host.gymnasium);
  Config config = ResolveConfig(given, catalog, {{"env", "pong"}, {"seed", "1"}});
  RequireApplicable(config);
  config.stop.steps = config.dqn.warmup_steps + bench.untimed_steps + bench.timed_steps;
  const DeviceInfo device = ResolveDevice(config.device);
  ThreadPool pool(config.device.threads);
  const NewAgent made = MakeAgent(config, catalog.make, {}, pool);
  Agent& agent = *made.agent;

  Advance(agent, config.dqn.warmup_steps + bench.untimed_steps);
  const Stopwatch clock;
  const auto steps = static_cast<double>(Advance(agent, bench.timed_steps));
  const double rate = steps / clock.seconds();

  const Metrics metrics = agent.Measure();
  const double dead_units = std::map(std::from_range, metrics)["dead_units"];
  const std::string hash = agent.policy().WeightsHash();
  if (json) {
    const Json result = {
        {"env", config.game},       {"preset", config.preset}, {"steps_per_second", rate},
        {"dead_units", dead_units}, {"weights_hash", hash},    {"processor", ProcessorName()},
        {"gpu", device.gpu},        {"simd", device.simd},     {"threads", pool.threads()}};
    PrintResult("{}\n", JsonText(result));
  } else {
    PrintResult(
        "{}, preset {}: {:.0f} steps/s, {:.0f}% dead units, weights {}\n{}, {}, threads: {}\n",
        config.game, config.preset, rate, 100 * dead_units, hash, ProcessorName(),
        device.gpu.empty() ? device.simd : device.gpu, pool.threads());
  }
  return kFinished;
}

}  // namespace

Action BenchCommand(CLI::App& app) {
  const auto given = std::make_shared<GivenSettings>();
  const auto own_flags = std::make_shared<Settings>();
  const CLI::Option* json = AddJsonFlag(app);
  AddFlags<BenchSettings>(app, *own_flags);
  AddRunArguments(app, *given);
  // A benchmark has no folder, and a length of its own.
  for (const char* flag : {"--init-from", "--steps", "--minutes", "--stop-at-score",
                           "--eval-protocol", "--eval-every-steps", "--eval-episodes",
                           "--log-every-steps", "--checkpoint-every-seconds"}) {
    app.remove_option(app.get_option(flag));
  }
  return [=](const Host& host) { return RunBench(*given, *own_flags, json->count() > 0, host); };
}

}  // namespace dqn::cli
