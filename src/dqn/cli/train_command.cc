#include <algorithm>
#include <cctype>
#include <memory>

#include "dqn/base/process.h"
#include "dqn/base/stop_signals.h"
#include "dqn/cli/command.h"
#include "dqn/cli/progress_display.h"

namespace dqn::cli {

namespace {

std::string QuoteIfNeeded(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:%").contains(static_cast<char>(c));
  };
  return std::ranges::all_of(word, is_plain) ? word : ShellQuoted(word);
}

std::string SuggestEvalCommand(const TrainResult& result) {
  std::string path = result.folder.string();
  if (path.starts_with('-') || FoldName(path) == "random") path.insert(0, "./");
  return "dqn eval " + QuoteIfNeeded(path) +
         (result.env.empty() ? "" : " --env " + QuoteIfNeeded(result.env));
}

ExitStatus RunTraining(const TrainRequest& request, bool json, const Host& host) {
  const StopSignals signals;
  ProgressDisplay display;
  const TrainResult result =
      Train(request, AllEnvs(host.gymnasium), display.Hooks(StopSignals::received));
  display.Say(ProgressDisplay::Summary(result.progress));
  display.Say(result.finished
                  ? fmt::format("Done. '{}' scores the policy.", SuggestEvalCommand(result))
                  : "Stopped and saved. The same command continues the run.");
  if (json) PrintResult("{}\n", result.ToJson());
  return result.finished ? kFinished : kStoppedAndSaved;
}

}  // namespace

Action TrainCommand(CLI::App& app) {
  const auto request = std::make_shared<TrainRequest>();
  app.add_option("--out", request->out, "The run's folder. By default it is under runs/.")
      ->type_name("RUN");
  const CLI::Option* json = AddJsonFlag(app);
  AddRunArguments(app, request->settings);
  return
      [request, json](const Host& host) { return RunTraining(*request, json->count() > 0, host); };
}

}  // namespace dqn::cli
