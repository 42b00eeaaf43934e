#include "dqn/atari/emulator.h"

#include <fmt/format.h>

#include <ale/ale_interface.hpp>
#include <ale/emucore/MD5.hxx>
#include <ale/emucore/System.hxx>
#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "dqn/atari/fast_6502.h"
#include "dqn/base/error.h"
#include "dqn/base/file.h"

namespace dqn::atari {
namespace {

constexpr size_t kMaxRomBytes = 1 << 20;

void SilenceAle() {
  static std::once_flag once;
  std::call_once(once, [] { ale::Logger::setMode(ale::Logger::Error); });
}

unsigned RequireAmong(std::string_view option, int value, const std::vector<unsigned>& valid,
                      std::string_view game) {
  if (std::ranges::contains(valid, value)) return value;
  throw InputError("{} has no {} {}; choose from: {}", game, option, value, fmt::join(valid, ", "));
}

}  // namespace

struct Emulator::Ale {
  ale::ALEInterface interface;
  ale::ALEState loaded;  // The machine before any play.
};

std::string Emulator::Version() { return ALE_VERSION; }

std::optional<std::string> Emulator::Recognize(const std::filesystem::path& rom) {
  if (!std::filesystem::is_regular_file(rom)) throw InputError("no ROM file at {}", rom.string());
  // As ALE's isSupportedROM, which leaks and would read any amount.
  const std::string image = ReadFile(rom, kMaxRomBytes);
  const std::string md5 = ale::stella::MD5(reinterpret_cast<const uint8_t*>(image.data()),
                                           static_cast<uint32_t>(image.size()));
  const std::unique_ptr<ale::RomSettings> game(ale::buildRomRLWrapper(rom, md5));
  if (game == nullptr || game->md5() != md5) return std::nullopt;
  return game->rom();
}

Emulator::Emulator(const std::filesystem::path& rom, int mode, int difficulty) {
  SilenceAle();
  ale_ = std::make_unique<Ale>();
  ale::ALEInterface& ale = ale_->interface;
  ale.setFloat("repeat_action_probability", 0);
  ale.setInt("random_seed", 0);
  ale.loadROM(rom);
  UseFast6502(ale.theOSystem->console().system());
  quirks_ = GetGameQuirks(game());
  is_default_variant_ =
      difficulty == 0 && (mode < 0 || std::cmp_equal(mode, ale.romSettings->getDefaultMode()));
  if (mode >= 0) ale.setMode(RequireAmong("mode", mode, ale.getAvailableModes(), game()));
  // ALE starts every game at 0, even Backgammon, which does not list it.
  if (difficulty != 0) {
    ale.setDifficulty(
        RequireAmong("difficulty", difficulty, ale.getAvailableDifficulties(), game()));
  }
  ale_->loaded = ale.cloneState();
}

Emulator::~Emulator() = default;

std::string Emulator::game() const { return ale_->interface.romSettings->rom(); }
std::string Emulator::md5() const { return ale_->interface.romSettings->md5(); }
int Emulator::screen_height() const {
  return static_cast<int>(ale_->interface.getScreen().height());
}

// ALE keeps each colour's grey in the entry after it. For 255 it reads past its table, and gets
// black.
GreyPalette Emulator::palette() const {
  GreyPalette greys{};
  for (int index = 0; index < 255; ++index) {
    greys[index] = ale_->interface.theOSystem->colourPalette().getRGB(index + 1) & 0xff;
  }
  return greys;
}

std::vector<uint8_t> Emulator::ScreenRgb() const {
  std::vector<uint8_t> rgb(3 * screen().size());
  ale_->interface.getScreenRGB(rgb);
  return rgb;
}

std::vector<int> Emulator::Actions(bool full_set) const {
  const ale::ALEInterface& ale = ale_->interface;
  const ale::ActionVect actions = full_set ? ale.getLegalActionSet() : ale.getMinimalActionSet();
  return {actions.begin(), actions.end()};
}

std::string Emulator::ActionName(int code) {
  return ale::action_to_string(static_cast<ale::Action>(code)).substr(std::strlen("PLAYER_A_"));
}

// ALE's own reset keeps the last game's RAM and random stream, so we go back to the loaded machine
// first. A saved state omits the video chip's half-drawn frame; two frames in between flush it.
void Emulator::Reset(uint32_t seed) {
  ale::ALEInterface& ale = ale_->interface;
  ale::stella::Console& console = ale.theOSystem->console();
  ale.restoreState(ale_->loaded);
  for (int frame = 0; frame < 2; ++frame) console.mediaSource().update();
  ale.restoreState(ale_->loaded);
  console.system().rng().seed(seed);
  ale.reset_game();
}

int Emulator::Act(int code) {
  return quirks_.CorrectReward(ale_->interface.act(static_cast<ale::Action>(code)));
}

void Emulator::SetRam(int address, uint8_t value) { ale_->interface.setRAM(address - 0x80, value); }

bool Emulator::HasLostLife(int earlier_lives) const {
  return lives() < earlier_lives && (lives() > 0 || !(game_over() || quirks_.ends_at_zero_lives));
}

bool Emulator::game_over() const { return ale_->interface.game_over(/*with_truncation=*/false); }
int Emulator::lives() const { return ale_->interface.lives(); }

std::span<const uint8_t> Emulator::screen() const {
  const ale::ALEScreen& screen = ale_->interface.getScreen();
  return {screen.getArray(), screen.arraySize()};
}

}  // namespace dqn::atari
