#include <atomic>

#include "dqn/base/file.h"
#include "dqn/run/presets.h"
#include "dqn/run/train.h"
#include "support.h"

namespace dqn {
namespace {

const EnvCatalog& Catalog() {
  static const EnvCatalog catalog{[](const std::string& typed) {
                                    EnvId id{typed.substr(0, typed.find('-')), {}};
                                    id.implied["env"] = id.name;
                                    if (typed.ends_with("-v5")) {
                                      id.implied["sticky_actions"] = "0.25";
                                    }
                                    return id;
                                  },
                                  ErraticEnv::Make};
  return catalog;
}

Config Resolve(const std::string& toml, const Settings& flags, const Settings& saved = {}) {
  return ResolveConfig({ParseSettings(toml, "test"), flags}, Catalog(), saved);
}

TEST(ResolveConfig, AFlagBeatsTheFileWhichBeatsThePreset) {
  const Config config = Resolve(
      "preset = 'NIPS2013'\ngamma = 0.5\nn_step = 2\n[game.pong]\nenvs = 5\n[game.qbert]\nenvs = 6",
      {{"env", "pong"}, {"n_step", "4"}});
  EXPECT_EQ(config.dqn.warmup_steps, 100);
  EXPECT_EQ(config.dqn.replay.gamma.At(0), 0.5);
  EXPECT_EQ(config.dqn.replay.n_step.At(0), 4);
  EXPECT_EQ(config.dqn.actor.envs, 5);
}

TEST(ResolveConfig, OnlySpaceInvadersSkipsThreeFramesIn2013) {
  EXPECT_EQ(Resolve("preset = 'nips2013'", {{"env", "space_invaders"}}).dqn.policy.env.frame_skip,
            3);
  EXPECT_EQ(Resolve("preset = 'nips2013'", {{"env", "pong"}}).dqn.policy.env.frame_skip, 4);
}

TEST(ResolveConfig, AnIdsStickyActionsRankWithTheId) {
  const auto sticky = [](const std::string& toml, const Settings& flags) {
    return Resolve(toml, flags).dqn.policy.env.sticky_actions;
  };
  EXPECT_EQ(sticky("sticky_actions = 0.1", {{"env", "pong-v5"}}), 0.25);
  EXPECT_EQ(sticky("sticky_actions = 0.1\nenv = 'pong-v5'", {}), 0.1);
  EXPECT_EQ(sticky("", {{"env", "pong-v5"}, {"sticky_actions", "0"}}), 0);
}

TEST(ResolveConfig, ARunKeepsItsSettingsButNotItsMachineOrAReplacedLimit) {
  const Settings saved = {
      {"env", "pong"}, {"gamma", "0.5"}, {"threads", "7"}, {"stop_at_score", "18"}};
  EXPECT_EQ(Resolve("", {}, saved).stop.stop_at_score, 18);
  const Config config = Resolve("", {{"steps", "5"}}, saved);
  EXPECT_EQ(config.stop.stop_at_score, kInfinity);
  EXPECT_EQ(config.dqn.replay.gamma.At(0), 0.5);
  EXPECT_EQ(config.device.threads, 0);
}

TEST(ResolveConfig, RestatingAnyValueChangesNothing) {
  for (const std::string& preset : Presets().names()) {
    const Settings base = {{"env", "pong"}, {"preset", preset}};
    const Settings expected = ValuesOf(Resolve("", base));
    for (const auto& [name, value] : expected) {
      if (name == "minutes") continue;  // It lifts the preset's steps.
      Settings flags = base;
      flags[name] = value;
      const Config config = Resolve("", flags);
      ASSERT_EQ(ValuesOf(config), expected) << preset << ": " << name;
      ASSERT_THAT(config.origins->refusals, testing::IsEmpty());
    }
  }
}

TEST(ResolveConfig, SettingOneOptionChangesNoOther) {
  for (const auto& [name, value] : Settings{{"gamma", "0.99"},
                                            {"n_step", "1"},
                                            {"target", "double"},
                                            {"loss", "huber"},
                                            {"learning_rate", "0.1"},
                                            {"hl_gauss_max", "20"},
                                            {"noisy", "true"}}) {
    Settings expected = ValuesOf(Resolve("", {{"env", "pong"}}));
    expected[name] = value;
    const Config config = Resolve("", {{"env", "pong"}, {name, value}});
    EXPECT_EQ(ValuesOf(config), expected);
    EXPECT_EQ(config.origins->overrides, Names{name});
  }
}

TEST(ResolveConfig, ParsesSchedulesIntoOneCanonicalForm) {
  const auto parse = [](const std::string& gamma) {
    return ValuesOf(Resolve("", {{"env", "pong"}, {"gamma", gamma}})).at("gamma");
  };
  EXPECT_EQ(parse("0.9, 0.95@1k, 0.99@1e6"), "0.9,0.95@1000,0.99@1000000");
  EXPECT_EQ(parse("[0.9, 0.9@5]"), "0.9");
  for (const char* text :
       {"0,99", "0.9@5", "0.9,0.8@0", "0.9,0.8@9,0.7@9", "0.9,", "0.9,2@5", ""}) {
    EXPECT_INPUT_ERROR(parse(text), "gamma must be");
  }
}

TEST(ResolveConfig, MigratesTheHeadStartOfAVersion1File) {
  const auto get_schedules = [](const std::string& toml) {
    Settings values = ValuesOf(Resolve(toml, {{"env", "pong"}}));
    return values["gamma"] + ' ' + values["n_step"] + ' ' + values["target"];
  };
  EXPECT_EQ(get_schedules("Head_Start_Steps = 0"), "0.99 1 munchausen");
  EXPECT_EQ(get_schedules("head_start_steps = '7k'\nn_step = 2"),
            "0.97,0.99@7000 5,2@7000 max,munchausen@7000");
  EXPECT_EQ(get_schedules("head_start_gamma = 0.5"),
            "0.5,0.99@300000 5,1@300000 max,munchausen@300000");
  EXPECT_EQ(get_schedules("head_start_steps = 7\npreset = 'nature2015'"), "0.97,0.99@7 5,1@7 max");
  EXPECT_EQ(get_schedules("fallback_n_step = 9"), get_schedules(""));
}

TEST(ResolveConfig, RefusesAnOptionThatCanHaveNoEffect) {
  for (const auto& [name, value] : Settings{{"huber_delta", "3"},
                                            {"rmsprop_decay", "0.5"},
                                            {"noisy_sigma", "0.1"},
                                            {"categorical_max", "5"},
                                            {"quantiles", "7"}}) {
    EXPECT_INPUT_ERROR(RequireApplicable(Resolve("", {{"env", "pong"}, {name, value}})),
                       fmt::format("{} = {} can have no effect", name, value));
  }
  EXPECT_INPUT_ERROR(
      RequireApplicable(Resolve("prioritized = false\npriority_alpha = 0.9", {{"env", "pong"}})),
      "needs prioritized to be true");
  EXPECT_NO_THROW(RequireApplicable(Resolve("munchausen_tau = 0.1", {{"env", "pong"}})));
}

TEST(ResolveConfig, DropsAFilesOptionWhoseFeatureAFlagTurnsOff) {
  const Config config =
      Resolve("priority_alpha = 0.9", {{"env", "pong"}, {"prioritized", "false"}});
  EXPECT_NO_THROW(RequireApplicable(config));
  EXPECT_EQ(config.dqn.priority.priority_alpha, 0.5);
}

TEST(ResolveConfig, FastHasABoundedReadoutOnlyForClippedRewardsAndItsOwnLoss) {
  const auto atoms = [](const std::string& toml) {
    return Resolve(toml, {{"env", "pong"}}).dqn.learner.readout().atoms;
  };
  EXPECT_EQ(atoms(""), 51);
  EXPECT_EQ(atoms("clip_rewards = false"), 1);
  EXPECT_EQ(atoms("custom_loss = 'mine'"), 1);
  EXPECT_EQ(atoms("clip_rewards = false\nloss = 'hl_gauss'"), 51);
  EXPECT_EQ(atoms("clip_rewards = false\npreset = 'c51'"), 51);
}

TEST(ResolveConfig, RefusesOneOptionInTwoSpellings) {
  EXPECT_INPUT_ERROR(Resolve("gamma = 0.5\nGamma = 0.6", {{"env", "pong"}}),
                     "gamma is given twice");
}

// The rows without their second column, the time.
std::string Untimed(const std::filesystem::path& csv) {
  std::istringstream rows(ReadFile(csv, 1 << 20));
  std::string kept;
  for (std::string row; std::getline(rows, row);) {
    kept += row.erase(row.find(','), row.find(',', row.find(',') + 1) - row.find(',')) + '\n';
  }
  return kept;
}

TEST(Train, StoppingAnywhereChangesNothing) {
  Settings settings = TinySettings();
  settings.insert({{"env", "erratic"},
                   {"seed", "1"},
                   {"steps", "900"},
                   {"threads", "2"},
                   {"log_every_steps", "130"},
                   {"eval_every_steps", "200"},
                   {"eval_episodes", "3"}});
  const TempFolder folder;
  const TrainResult unbroken = Train({{{}, settings}, folder / "unbroken"}, Catalog());

  Random random = TestRandom(1);
  TrainResult broken;
  int invocations = 0;
  for (; !broken.finished; ++invocations) {
    std::atomic<int> polls_left = random.Below(90);  // Evaluations poll too.
    broken = Train({{{}, settings}, folder / "broken"}, Catalog(),
                   {.should_stop = [&] { return --polls_left < 0; }});
  }
  EXPECT_GT(invocations, 5);
  EXPECT_EQ(broken.weights_hash, unbroken.weights_hash);
  for (const char* log : {"episodes.csv", "metrics.csv", "evaluations.csv"}) {
    EXPECT_EQ(Untimed(folder / "broken" / log), Untimed(folder / "unbroken" / log));
  }
  EXPECT_EQ(LoadPolicy(folder / "broken" / "best.safetensors").steps,
            LoadPolicy(folder / "unbroken" / "best.safetensors").steps);

  settings["eval_every_steps"] = "0";
  EXPECT_EQ(Train({{{}, settings}, folder / "unevaluated"}, Catalog()).weights_hash,
            unbroken.weights_hash);
}

TEST(Train, AnOptionThatIsNewerThanARunStaysOffThoughItsPresetNowSetsIt) {
  Settings settings = TinySettings();
  settings.insert({{"env", "erratic"}, {"steps", "100"}, {"average_weights", "0"}});
  const TempFolder folder;
  Train({{{}, settings}, folder / "run"}, Catalog());
  const auto config = folder / "run" / "config.toml";
  std::string older = ReadFile(config, 1 << 20);
  WriteFile(config, older.insert(older.find("\naverage_weights") + 1, "# "));
  EXPECT_TRUE(Train({{{}, {{"steps", "200"}}}, folder / "run"}, Catalog()).finished);
  EXPECT_EQ(ReadConfig(config).settings.at("average_weights"), "0");
}

}  // namespace
}  // namespace dqn
