#include "dqn/cli/command.h"

#include <algorithm>

#include "dqn/atari/atari_env.h"
#include "dqn/atari/games.h"
#include "dqn/env/catch.h"
#include "dqn/run/presets.h"

namespace dqn::cli {

EnvCatalog AllEnvs(const GymnasiumEnvs& gymnasium) {
  return {[gymnasium](const std::string& typed) {
            if (atari::IsOtherGymnasiumId(typed)) return gymnasium(typed).identify(typed);
            return atari::IdentifyGame(typed, {kCatchName});
          },
          [gymnasium](const EnvOptions& options) {
            if (atari::IsOtherGymnasiumId(options.env)) return gymnasium(options.env).make(options);
            return options.env == kCatchName ? MakeCatch(options) : atari::MakeAtari(options);
          }};
}

std::FILE*& GetResultStream() {
  static std::FILE* stream = stdout;
  return stream;
}

CLI::Option* AddFlag(CLI::App& app, const Option& option, Settings& given) {
  std::string flag = "--" + option.name;
  std::ranges::replace(flag, '_', '-');
  const bool is_switch = option.kind == "BOOL";
  const auto keep = [&given, is_switch, name = option.name](const CLI::results_t& values) {
    given[name] = is_switch && values.back().empty() ? "true" : values.back();
    return true;
  };
  return app.add_option(flag, keep, option.help)
      ->group(option.section)
      ->type_name(option.kind)
      ->type_size(is_switch ? 0 : 1, 1)
      ->take_last();
}

void AddRunArguments(CLI::App& app, GivenSettings& given) {
  Config defaults = PresetConfig(Config().preset);
  const Options options = OptionsOf(defaults);
  app.add_option_function<std::string>(
         "ENV", [&given](const std::string& env) { given.flags["env"] = env; },
         options.Find("env").help)
      ->type_name("");
  app.add_option_function<std::string>(
         "--config", [&given](const std::string& path) { given.file = ReadConfig(path); },
         "A TOML file of options. It beats the preset, and flags beat it.")
      ->type_name("FILE");
  for (const Option& option : options.all()) {
    if (option.name != "env" && option.name != "env_signature") {
      AddFlag(app, option, given.flags)->option_text(option.kind + " = " + option.toml());
    }
  }
  app.footer("Defaults are those of the preset " + defaults.preset +
             ". Counts may be written as 1e6, 1_000_000 or 1M.");
}

Config PresetConfig(const std::string& preset) {
  Config config;
  config.preset = preset;
  OptionsOf(config).Apply(ReadPreset(preset).settings);
  return config;
}

CLI::Option* AddJsonFlag(CLI::App& app) {
  return app.add_flag("--json")->description("Print the result as JSON.");
}

}  // namespace dqn::cli
