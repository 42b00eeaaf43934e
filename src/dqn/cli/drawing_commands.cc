// The commands that are parsed here, and carried out in Python, where the libraries for them are.
#include <memory>

#include "dqn/cli/command.h"
#include "dqn/run/scoring.h"

namespace dqn::cli {
namespace {

constexpr char kPolicyHelp[] = "A run's folder (for its final policy), or a policy file.";

struct WatchSettings {
  bool progress = false;
  bool saliency = false;
  double seconds = kInfinity;

  void Describe(Options& options) {
    options.Section("Video");
    options.Add("progress", progress, "Play some of the run's earlier policies side by side.");
    options.Add("saliency", saliency, "Tint the places that the action values depend on.");
    options.Add("seconds", seconds, {0.1, kInfinity},
                "Stop the video here, if the episodes are longer.");
  }
};

struct ReportSettings {
  std::string score = "auto";

  void Describe(Options& options) {
    options.Section("Report");
    options.AddChoice("score", score, {"auto", "training", "final", "best"},
                      "What the tables compare. final and best evaluate the runs that lack such a "
                      "score; auto is final if none does, and otherwise training.");
  }
};

struct NoSettings {
  void Describe(Options& /*options*/) {}
};

template <class Own, class Play>
Action Declare(CLI::App& app, const CLI::Option* paths, const std::string& out_help) {
  const auto own_flags = std::make_shared<Settings>();
  const auto play_flags = std::make_shared<Settings>();
  const CLI::Option* out =
      app.add_option("--out")->description(out_help)->type_name("FILE")->required();
  AddFlags<Own>(app, *own_flags);
  AddFlags<Play>(app, *play_flags);
  return [=, command = app.get_name()](const Host& host) {
    Own settings;
    OptionsOf(settings).Apply(*own_flags);
    Settings own = ValuesOf(settings);
    own["out"] = out->as<std::string>();
    host.draw(command, paths->results(), own, *play_flags);
    return kFinished;
  };
}

const CLI::Option* AddPolicy(CLI::App& app) {
  return app.add_option("POLICY", kPolicyHelp)->required();
}

}  // namespace

Action WatchCommand(CLI::App& app) {
  Action action =
      Declare<WatchSettings, EvalSettings>(app, AddPolicy(app), "The video: a .gif or an .mp4.");
  app.get_option("--episodes")->description("Episodes to record, one after another; 1 by default.");
  return action;
}

Action ExplainCommand(CLI::App& app) {
  Action action =
      Declare<NoSettings, EvalSettings>(app, AddPolicy(app), "The picture: a .png, .pdf or .svg.");
  app.get_option("--episodes")
      ->description("Maximum number of episodes to take the 400 states from.");
  return action;
}

Action ExportCommand(CLI::App& app) {
  return Declare<NoSettings, NoSettings>(app, AddPolicy(app), "The model: an .onnx.");
}

Action ReportCommand(CLI::App& app) {
  const CLI::Option* paths = app.add_option("RUN_OR_SWEEP", "Folders of runs or sweeps.")
                                 ->required()
                                 ->expected(1, -1)
                                 ->allow_extra_args();
  return Declare<ReportSettings, NoSettings>(
      app, paths, "The page: an .html. Tables and figures go in a folder beside it.");
}

}  // namespace dqn::cli
