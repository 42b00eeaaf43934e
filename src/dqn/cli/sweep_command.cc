#include <algorithm>
#include <memory>

#include "dqn/base/stop_signals.h"
#include "dqn/base/system.h"
#include "dqn/cli/command.h"
#include "dqn/cli/progress_display.h"
#include "dqn/sweep/local_runner.h"
#include "dqn/sweep/slurm.h"

namespace dqn::cli {
namespace {

struct SweepSettings {
  bool slurm = false;
  bool dry_run = false;
  bool status = false;
  int threads = 0;
  int run = -1;

  void Describe(Options& options) {
    options.Section("Sweep");
    options.Add("slurm", slurm, "Submit the unfinished runs to Slurm, as a job array.");
    options.Add("dry_run", dry_run, "Print the core-hours, memory and disk, and change nothing.");
    options.Add("status", status, "Print how far each run has got, and change nothing.");
    options.Add("threads", threads, {0, 4096}, "Cores to use here; 0 for all that are allowed.");
    options.Add("run", run, {-1, 1e6}, "Execute only the run with this index, as a job does.");
  }
};

ExitStatus GetExitStatus(std::span<const RunSummary> summaries) {
  using enum RunSummary::State;
  const auto has_state = [&](RunSummary::State state) {
    return std::ranges::contains(summaries, state, &RunSummary::state);
  };
  if (std::ranges::count(summaries, kFinished, &RunSummary::state) == std::ssize(summaries)) {
    return ExitStatus::kFinished;
  }
  const bool failed = has_state(kFailed) || has_state(kDiverged) || has_state(kRefused);
  return failed && StopSignals::received() == 0 ? ExitStatus::kFailed : kStoppedAndSaved;
}

ExitStatus ExecuteOneRun(const SweepDirectory& directory, const SweepSettings& settings,
                         const EnvCatalog& catalog) {
  const SweepRun run = ResolveRun(directory.sweep(), settings.run, catalog);
  const StopSignals signals;
  ProgressDisplay display;
  return directory.ExecuteRun(run, settings.threads, display.Hooks(StopSignals::received))
             ? kFinished
             : kStoppedAndSaved;
}

ExitStatus RunSweep(const std::string& file, const std::string& out, const SweepSettings& settings,
                    const Host& host) {
  const EnvCatalog catalog = AllEnvs(host.gymnasium);
  const Sweep sweep = ReadSweep(file);
  const SweepDirectory directory(sweep, out, catalog);
  if (settings.run >= 0 && !settings.dry_run && !settings.status && !settings.slurm) {
    return ExecuteOneRun(directory, settings, catalog);
  }
  Costs costs(sweep, catalog);
  const std::vector<SweepRun> runs = ResolveAllRuns(sweep, catalog);
  std::vector<RunSummary> summaries = directory.SummarizeAll(runs);
  const bool only_status = settings.status && !settings.dry_run;
  if (!only_status || !directory.HasManifest()) RequireNoneRefused(summaries);
  if (const Names omitted = directory.ListOmittedRuns(runs); !omitted.empty()) {
    fmt::print(stderr,
               "The file no longer lists {} of the stored runs, such as {}. They are kept, but the "
               "sweep and its report leave them out.\n",
               omitted.size(), Quoted(omitted[0]));
  }
  if (only_status) {
    PrintResult("{}", FormatSummaries(summaries));
    return kFinished;
  }
  if (settings.dry_run) PrintResult("{}", costs.Describe(runs));
  if (settings.slurm) {
    const Names scripts = MakeSlurmScripts(directory, runs, summaries, host.self, costs);
    if (settings.dry_run) {
      PrintResult("\n{}", fmt::to_string(fmt::join(scripts, "\n")));
    } else {
      const std::string outcome = SubmitToSlurm(directory, runs, scripts);
      PrintResult("{}{}\n", FormatSummaries(summaries), outcome);
    }
  }
  if (settings.dry_run || settings.slurm) return kFinished;

  const StopSignals signals;
  ProgressDisplay display;
  RunLocally(directory, runs, summaries, host.self,
             settings.threads > 0 ? settings.threads : AllowedCores(), costs,
             display.Hooks(StopSignals::received));
  PrintResult("{}", FormatSummaries(summaries));
  return GetExitStatus(summaries);
}

}  // namespace

Action SweepCommand(CLI::App& app) {
  const auto flags = std::make_shared<Settings>();
  const CLI::Option* file =
      app.add_option("FILE", "A TOML file of games, seeds and variants.")->required();
  const CLI::Option* out = app.add_option("--out")
                               ->description("The sweep's output directory.")
                               ->type_name("DIR")
                               ->required();
  AddFlags<SweepSettings>(app, *flags);
  return [=](const Host& host) {
    SweepSettings settings;
    OptionsOf(settings).Apply(*flags);
    return RunSweep(file->as<std::string>(), out->as<std::string>(), settings, host);
  };
}

}  // namespace dqn::cli
