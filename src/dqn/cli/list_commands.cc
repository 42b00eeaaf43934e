#include "dqn/atari/games.h"
#include "dqn/cli/command.h"
#include "dqn/env/catch.h"
#include "dqn/run/presets.h"

namespace dqn::cli {
namespace {

constexpr char kOptionsIntro[] = R"(# Options

`dqn options` prints this page. An option called `warmup_steps` in a settings file is
`--warmup-steps` as a flag. A flag beats the file, which beats the preset.

Counts may be written as `1e6`, `1_000_000` or `1M` (in TOML, `"1M"`), and lists as `32,64`. Names
may be in any letter case. A `[game.pong]` table in a file holds settings for that game alone.

`gamma`, `n_step` and `target` also take a schedule. `0.97,0.99@300k` is 0.97 at first, and 0.99 from
300,000 steps after the warm-up; it may have any number of phases. In TOML it goes in quotes.

Setting one option changes no other, apart from the stop limits and the
[derived defaults](presets.md#derived-defaults). A value that can have no effect, such as `huber_delta`
with another loss, is refused.

A run that has started refuses a change to any option but those marked \*.
)";

void PrintOptions() {
  const Settings defaults = ValuesOf(PresetConfig(Config().preset));
  PrintResult("{}", kOptionsIntro);
  Config config;
  const Options options = OptionsOf(config);
  std::string section;
  for (const Option& option : options.all()) {
    if (std::exchange(section, option.section) != option.section) {
      PrintResult("\n## {}\n\n| Option | Meaning | Accepts | In `{}` |\n|---|---|---|---|\n",
                  section, config.preset);
    }
    PrintResult("| `{}`{} | {} | {} | {} |\n", option.name,
                option.scope == Scope::kLearning ? "" : " \\*",
                option.help + (option.condition
                                   ? fmt::format(" Needs `{}` to be {}.", option.condition->option,
                                                 option.condition->value)
                                   : ""),
                option.accepts, defaults.at(option.name));
  }
}

}  // namespace

Action GamesCommand(CLI::App& /*app*/) {
  return [](const Host& /*host*/) {
    PrintResult("{}\n{}\n", fmt::join(atari::GameNames(), "\n"), kCatchName);
    return kFinished;
  };
}

Action PresetsCommand(CLI::App& app) {
  const CLI::Option* chosen = app.add_option("NAME", "A preset to print, as a settings file.");
  return [chosen](const Host& /*host*/) {
    if (chosen->count() > 0) {
      const std::string& name = Presets().Name(chosen->as<std::string>());
      const bool has_base = Presets().Parse(name).settings.contains("preset");
      PrintResult("{}{}", has_base ? "" : fmt::format("preset = \"{}\"\n", name),
                  Presets().Text(name));
      return kFinished;
    }
    for (const std::string& name : Presets().names()) {
      const std::string_view text = Presets().Text(name);
      PrintResult("{:<12}{}\n", name, text.substr(1, text.find('\n') - 1));
    }
    return kFinished;
  };
}

Action OptionsCommand(CLI::App& /*app*/) {
  return [](const Host& /*host*/) {
    PrintOptions();
    return kFinished;
  };
}

}  // namespace dqn::cli
