#pragma once

namespace ale::stella {
class System;
}

namespace dqn::atari {

// Gives the console a faster loop around ALE's own 6502 instructions. Every cycle count, pixel and
// saved state stays the same.
void UseFast6502(ale::stella::System& console);

}  // namespace dqn::atari
