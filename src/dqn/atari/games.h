// From the names that users type to ROM files.
#pragma once

#include <filesystem>
#include <string>

#include "dqn/env/environment.h"

namespace dqn::atari {

// Every game that ALE supports, in alphabetical order.
const Names& GameNames();

// Accepts pong, Pong, ALE/Pong-v5 or PongNoFrameskip-v4, with or without ale_py: in front, or a
// ROM's path. `other_envs` are the other built-in environments, which it accepts by name.
EnvId IdentifyGame(const std::string& typed, const Names& other_envs = {});

// Whether it is a Gymnasium id outside ALE's, such as Blackjack-v1 or my_module:Maze-v0.
bool IsOtherGymnasiumId(const std::string& typed);

// At first, the folder that the build filled. Change it only before any game is made.
std::filesystem::path& DefaultRomFolder();

// For a value of the `env` option. A game's ROM comes from ALE_ROMS_DIR if that is set, or else
// from the default folder. Throws an InputError if it is missing or is not that game.
std::filesystem::path FindRom(const std::string& env);

}  // namespace dqn::atari
