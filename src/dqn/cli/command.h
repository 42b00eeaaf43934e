// What the subcommands share.
#pragma once

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <functional>

#include "dqn/base/error.h"
#include "dqn/cli/cli.h"
#include "dqn/run/train.h"

namespace dqn::cli {

// Each of these declares its arguments on `app`, and returns what to run once they are parsed.
using Action = std::function<ExitStatus(const Host&)>;
Action TrainCommand(CLI::App& app);
Action EvalCommand(CLI::App& app);
Action WatchCommand(CLI::App& app);
Action ExplainCommand(CLI::App& app);
Action ReportCommand(CLI::App& app);
Action ExportCommand(CLI::App& app);
Action SweepCommand(CLI::App& app);
Action BenchCommand(CLI::App& app);
Action GamesCommand(CLI::App& app);
Action PresetsCommand(CLI::App& app);
Action OptionsCommand(CLI::App& app);

// Where results go: the standard output that the command was started with.
std::FILE*& GetResultStream();

template <class... Args>
void PrintResult(fmt::format_string<Args...> format, Args&&... args) {
  fmt::print(GetResultStream(), format, std::forward<Args>(args)...);
}

// Declares --some-name for an option called some_name. A value that is given lands in `given`.
CLI::Option* AddFlag(CLI::App& app, const Option& option, Settings& given);

template <class Described>
void AddFlags(CLI::App& app, Settings& given) {
  Described described;
  const Options options = OptionsOf(described);
  for (const Option& option : options.all()) AddFlag(app, option, given);
}

// ENV, --config, and a flag for each of a run's options.
void AddRunArguments(CLI::App& app, GivenSettings& given);

// A preset's settings, before any game's own.
Config PresetConfig(const std::string& preset);

CLI::Option* AddJsonFlag(CLI::App& app);

}  // namespace dqn::cli
