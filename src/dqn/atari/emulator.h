// The Arcade Learning Environment, behind a door that does not let it end the process or print.
// Only emulator.cc and fast_6502.cc include ALE.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dqn/atari/game_quirks.h"
#include "dqn/atari/screen_reducer.h"
#include "dqn/base/names.h"

namespace dqn::atari {

class Emulator {
 public:
  static std::string Version();

  // The game that ALE knows this file as, by its MD5. Throws an InputError if it cannot be read.
  static std::optional<std::string> Recognize(const std::filesystem::path& rom);

  // The ROM must be one that Recognize knows, since ALE exits on any other. Throws an InputError
  // for a mode or difficulty that the game lacks. Mode -1 is the default.
  Emulator(const std::filesystem::path& rom, int mode, int difficulty);
  ~Emulator();

  std::string game() const;
  std::string md5() const;
  bool is_default_variant() const { return is_default_variant_; }  // In mode and difficulty.
  int screen_height() const;
  GreyPalette palette() const;
  std::vector<uint8_t> ScreenRgb() const;

  // Joystick codes. 0 is NOOP.
  std::vector<int> Actions(bool full_set) const;
  static std::string ActionName(int code);

  // Starts a game that depends on `seed` alone.
  void Reset(uint32_t seed);

  // Emulates one frame, and returns the points won in it, also if the score counter wraps.
  int Act(int code);

  // `address` is the console's, from 0x80 to 0xff.
  void SetRam(int address, uint8_t value);

  // Whether the life count has fallen from `earlier_lives`. A fall to 0 that ends the game does not
  // count, since game_over reports it.
  bool HasLostLife(int earlier_lives) const;

  bool game_over() const;
  int lives() const;
  std::span<const uint8_t> screen() const;  // Palette indices.

 private:
  struct Ale;
  std::unique_ptr<Ale> ale_;
  GameQuirks quirks_;
  bool is_default_variant_;
};

}  // namespace dqn::atari
