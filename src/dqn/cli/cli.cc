#include "dqn/cli/cli.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <map>

#include "dqn/atari/emulator.h"
#include "dqn/base/error.h"
#include "dqn/base/file.h"
#include "dqn/cli/command.h"
#include "dqn/run/migration.h"

namespace dqn::cli {
namespace {

struct Command {
  const char* name;
  const char* summary;
  Action (*declare)(CLI::App&);
};

constexpr Command kCommands[] = {
    {"train", "Train an agent, or continue its run.", TrainCommand},
    {"eval", "Score a policy, or random play, under a paper's protocol.", EvalCommand},
    {"watch", "Film a policy as it plays, beside its action values.", WatchCommand},
    {"explain", "Draw what a network has learnt.", ExplainCommand},
    {"report", "Turn runs or sweeps into curves and tables, in one HTML file.", ReportCommand},
    {"export", "Write a policy as an ONNX model.", ExportCommand},
    {"sweep", "Run games x seeds x variants, here or on Slurm.", SweepCommand},
    {"bench", "Time a short run from a fixed seed, and hash its weights.", BenchCommand},
    {"games", "List the games.", GamesCommand},
    {"presets", "List the presets, or print one.", PresetsCommand},
    {"options", "Print the reference of all options, as Markdown.", OptionsCommand},
};

// --Warmup_Steps is --warmup-steps.
void NormalizeFlag(std::string& arg) {
  if (!arg.starts_with("--")) return;
  std::transform(arg.begin(), std::ranges::find(arg, '='), arg.begin(), [](unsigned char c) {
    return static_cast<char>(c == '_' ? '-' : std::tolower(c));
  });
}

// Answers what the parser could not place with the nearest valid names.
void RejectExtras(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining();
  if (extras.empty()) return;
  Names valid;
  if (extras[0].starts_with('-')) {
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) valid.push_back("--" + name);
    }
    const std::string flag = extras[0].substr(0, extras[0].find('='));
    RefuseRetiredOption(flag);
    const std::string& meant = valid[RequireName("flag", flag, valid)];
    throw InputError("unknown flag {}; nearest: {}", Quoted(flag), meant);
  }
  if (app.get_parent() == nullptr) {
    for (const Command& command : kCommands) valid.emplace_back(command.name);
    RequireName("command", extras[0], valid);
  }
  throw InputError("unexpected argument {}", Quoted(extras[0]));
}

// Points descriptor 1 at standard error for good, since native code also prints while it exits.
void IsolateResultStream() {
  std::FILE* stream = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
  if (stream == nullptr) throw Error("cannot write to standard output");
  GetResultStream() = stream;
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

ExitStatus Run(std::vector<std::string> args, const Host& host) {
  CLI::App app("Deep Q-learning from pixels. Try: dqn train pong --stop-at-score 18", "dqn");
  app.set_version_flag("--version",
                       fmt::format("dqn {} (ALE {})", DQN_VERSION, atari::Emulator::Version()));
  app.allow_extras()->ignore_case()->require_subcommand(0, 1);
  app.get_formatter()->column_width(42);
  std::map<const CLI::App*, Action> actions;
  for (const Command& command : kCommands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    actions[subcommand] = command.declare(*subcommand);
  }

  std::ranges::for_each(args, NormalizeFlag);
  std::ranges::reverse(args);
  try {
    app.parse(args);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kFinished : kBadInput;
  }
  RejectExtras(app);
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kBadInput;
  }
  RejectExtras(*app.get_subcommands()[0]);
  if (host.runs_user_code) IsolateResultStream();
  return actions.at(app.get_subcommands()[0])(host);
}

int Report(const char* message, ExitStatus status) {
  std::fprintf(stderr, "dqn: %s\n", message);
  return status;
}

}  // namespace

int Main(std::vector<std::string> args, const Host& host) {
  ReserveStandardDescriptors();
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit then fails a write, as a full disk does.
  try {
    const ExitStatus status = Run(std::move(args), host);
    return std::fflush(GetResultStream()) == 0 ? status
                                               : Report("cannot write to standard output", kFailed);
  } catch (const InputError& error) {
    return Report(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return Report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return Report(error.what(), kFailed);
  }
}

}  // namespace dqn::cli
