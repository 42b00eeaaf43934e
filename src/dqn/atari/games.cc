#include "dqn/atari/games.h"

#include <cctype>
#include <cstdlib>
#include <optional>
#include <regex>

#include "dqn/atari/emulator.h"
#include "dqn/base/error.h"
#include "dqn/env/catch.h"

namespace dqn::atari {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 4096;

// The parts of a Gymnasium id, in any letter case: [module:][namespace/]name[-ram][skip][-vN].
struct GymnasiumId {
  std::string module;
  std::string name_space;
  std::string name;
  bool ram;
  std::string frame_skip;  // "noframeskip", "deterministic" or empty.
  std::string version;

  bool in_ale_namespace() const { return FoldName(name_space) == "ale"; }
};

std::optional<GymnasiumId> ParseGymnasiumId(const std::string& text) {
  static const std::regex pattern(
      R"((?:([\w.]+):)?(?:([\w.-]+)/)?([\w.-]+?)(-ram)?(noframeskip|deterministic)?(?:-v(\d+))?)",
      std::regex::icase);
  std::smatch parts;
  if (text.size() > 200 || !std::regex_match(text, parts, pattern)) return std::nullopt;
  return GymnasiumId{parts[1], parts[2], parts[3], parts[4].matched, FoldName(parts.str(5)),
                     parts[6]};
}

// Whether ALE registers -v0 and -v4 ids for the game. The later games have only ALE/Name-v5.
bool HasLegacyIds(const std::string& game) {
  // clang-format off
  static const Names later_games = {
      "atlantis2", "backgammon", "basic_math", "blackjack", "casino", "crossbow", "darkchambers",
      "donkey_kong", "earthworld", "entombed", "et", "flag_capture", "frogger", "galaxian",
      "hangman", "haunted_house", "human_cannonball", "kaboom", "keystone_kapers", "king_kong",
      "klax", "koolaid", "laser_gates", "lost_luggage", "mario_bros", "miniature_golf", "mr_do",
      "othello", "pacman", "pitfall2", "sir_lancelot", "space_war", "superman", "surround",
      "tetris", "tic_tac_toe_3d", "trondead", "turmoil", "video_checkers", "video_chess",
      "video_cube", "word_zapper"};
  // clang-format on
  return FindName(game, GameNames()) && !FindName(game, later_games);
}

// As in ALE's ids: MsPacman for ms_pacman.
std::string ConvertToIdName(const std::string& game) {
  std::string name;
  bool starts_word = true;
  for (const unsigned char c : game) {
    if (c != '_') name += static_cast<char>(starts_word ? std::toupper(c) : c);
    starts_word = std::isalpha(c) == 0;
  }
  return name;
}

// Throws an InputError with the remedy unless `id`, which names `game`, is a form that we support.
void RequireSupportedId(const std::string& typed, const GymnasiumId& id, const std::string& game) {
  const std::string name = ConvertToIdName(game);
  if (id.ram) {
    throw InputError(
        "{} is a RAM id, which ALE no longer registers. For RAM observations, pass a factory in "
        "Python: dqn.train(lambda: gymnasium.make(\"ale_py:ALE/{}-v5\", obs_type=\"ram\"))",
        Quoted(typed), name);
  }
  const auto refuse = [&](std::string_view cause) {
    throw InputError("{} {}; use {}{} or ALE/{}-v5", Quoted(typed), cause, game,
                     HasLegacyIds(game) ? fmt::format(", {}NoFrameskip-v4", name) : "", name);
  };
  if (id.frame_skip == "deterministic") refuse("is no longer registered by ALE");
  if (id.version.empty()) return;
  if (id.in_ale_namespace() ? id.version != "5" || !id.frame_skip.empty()
                            : IsOtherGymnasiumId(typed)) {
    refuse("is not an id that ALE registers");
  }
  if (!id.in_ale_namespace() && id.frame_skip.empty()) {
    refuse("skips a random number of frames, which we do not offer");
  }
}

EnvId MakeBuiltInId(const std::string& name, const std::string& env) {
  EnvId id{name, {{"env", env}}};
  for (const char* option : {"env_processes", "detect_images"}) {
    id.inapplicable[option] = "it is for Gymnasium's environments";
  }
  if (name != kCatchName) return id;
  for (const char* option :
       {"frame_skip", "max_pool", "noop_max_frames", "full_actions", "mode", "difficulty"}) {
    id.inapplicable[option] = "it is for Atari";
  }
  for (const char* option : {"screen", "frame_size", "crop_top", "crop_bottom"}) {
    id.inapplicable[option] = "its frames are always 84x84 and grey";
  }
  id.inapplicable["life_loss_terminal"] = "it has no lives";
  return id;
}

EnvId IdentifyRom(const fs::path& path) {
  const auto game = Emulator::Recognize(path);
  if (!game) {
    throw InputError("{} is not a ROM that ALE supports, or it has another game's file name",
                     path.string());
  }
  return MakeBuiltInId(*game, fs::canonical(path).string());
}

}  // namespace

const Names& GameNames() {
  // clang-format off
  static const Names names = {
      "adventure", "air_raid", "alien", "amidar", "assault", "asterix", "asteroids",
      "atlantis", "atlantis2", "backgammon", "bank_heist", "basic_math", "battle_zone",
      "beam_rider", "berzerk", "blackjack", "bowling", "boxing", "breakout", "carnival",
      "casino", "centipede", "chopper_command", "crazy_climber", "crossbow", "darkchambers",
      "defender", "demon_attack", "donkey_kong", "double_dunk", "earthworld",
      "elevator_action", "enduro", "entombed", "et", "fishing_derby", "flag_capture",
      "freeway", "frogger", "frostbite", "galaxian", "gopher", "gravitar", "hangman",
      "haunted_house", "hero", "human_cannonball", "ice_hockey", "jamesbond",
      "journey_escape", "kaboom", "kangaroo", "keystone_kapers", "king_kong", "klax",
      "koolaid", "krull", "kung_fu_master", "laser_gates", "lost_luggage", "mario_bros",
      "miniature_golf", "montezuma_revenge", "mr_do", "ms_pacman", "name_this_game",
      "othello", "pacman", "phoenix", "pitfall", "pitfall2", "pong", "pooyan", "private_eye",
      "qbert", "riverraid", "road_runner", "robotank", "seaquest", "sir_lancelot", "skiing",
      "solaris", "space_invaders", "space_war", "star_gunner", "superman", "surround",
      "tennis", "tetris", "tic_tac_toe_3d", "time_pilot", "trondead", "turmoil", "tutankham",
      "up_n_down", "venture", "video_checkers", "video_chess", "video_cube", "video_pinball",
      "wizard_of_wor", "word_zapper", "yars_revenge", "zaxxon"};
  // clang-format on
  return names;
}

fs::path& DefaultRomFolder() {
  static fs::path folder = DQN_ROMS_DIR;
  return folder;
}

bool IsOtherGymnasiumId(const std::string& typed) {
  const std::optional<GymnasiumId> id = ParseGymnasiumId(typed);
  if (!id) return false;
  if (!id->module.empty() && id->module != "ale_py") return true;
  if (id->in_ale_namespace()) return false;
  if (id->version.empty()) return !id->module.empty() && !FindName(id->name, GameNames());
  const bool is_legacy_id = HasLegacyIds(id->name) && (id->version == "0" || id->version == "4");
  return !id->name_space.empty() || !is_legacy_id;
}

EnvId IdentifyGame(const std::string& typed, const Names& other_envs) {
  if (typed.size() > kMaxNameBytes) throw InputError("unknown game {}", Quoted(typed));
  std::optional<GymnasiumId> parts = ParseGymnasiumId(typed);
  if (parts &&
      (parts->name.contains('.') || !(parts->name_space.empty() || parts->in_ale_namespace()))) {
    parts.reset();
  }
  const std::string name = parts ? parts->name : typed;

  std::error_code unreadable;
  const bool looks_like_path = !parts && typed.find_first_of("/.") != std::string::npos;
  if (!FindName(name, GameNames()) && (looks_like_path || fs::is_regular_file(typed, unreadable))) {
    return IdentifyRom(typed);
  }
  Names known = GameNames();
  const bool is_plain_name = name == typed;
  if (is_plain_name) known.append_range(other_envs);
  std::string game;
  try {
    game = known[RequireName("game", name, known)];
  } catch (const InputError& error) {
    if (!is_plain_name) throw;
    throw InputError("{}. A Gymnasium id needs its version, as in CartPole-v1", error.what());
  }
  EnvId id = MakeBuiltInId(game, game);
  if (!parts) return id;
  RequireSupportedId(typed, *parts, game);
  if (!parts->version.empty()) id.implied["sticky_actions"] = parts->version == "4" ? "0" : "0.25";
  return id;
}

fs::path FindRom(const std::string& env) {
  if (!FindName(env, GameNames())) return IdentifyRom(env).implied.at("env");
  const char* chosen = std::getenv("ALE_ROMS_DIR");  // NOLINT(concurrency-mt-unsafe)
  const fs::path folder = chosen != nullptr && *chosen != '\0' ? chosen : DefaultRomFolder();
  fs::path rom = folder / (env + ".bin");
  if (!fs::exists(rom)) {
    throw InputError("the ROM for {} is missing: no {}. Set ALE_ROMS_DIR to a folder that has it.",
                     env, rom.string());
  }
  if (Emulator::Recognize(rom) != env) {
    throw InputError("{} is the wrong ROM: its MD5 is not that of ALE's {}", rom.string(), env);
  }
  return rom;
}

}  // namespace dqn::atari
