#include "dqn/atari/fast_6502.h"

#include <ale/emucore/M6502Low.hxx>
#include <ale/emucore/System.hxx>
#include <memory>
#include <tuple>

namespace dqn::atari {
namespace {

using ale::stella::M6502Low;
using ale::stella::System;

// ALE keeps the registers in memory, and must reload them after each store of a byte.
class Fast6502 final : public M6502Low {
 public:
  explicit Fast6502(const M6502Low& plain) : M6502Low(plain) {}

  bool execute(uint32_t instructions) override;

 private:
  struct Core;
};

// A local copy of the registers, under the names that ALE's instructions use.
struct Fast6502::Core {
  static constexpr uint32_t mySystemCyclesPerProcessorCycle = 1;

  Fast6502& owner;
  System* const mySystem = owner.mySystem;
  uint8_t A = owner.A, X = owner.X, Y = owner.Y, SP = owner.SP, IR = owner.IR;
  uint16_t PC = owner.PC;
  bool N = owner.N, V = owner.V, B = owner.B, D = owner.D, I = owner.I;
  bool notZ = owner.notZ, C = owner.C;

  static auto Flags(auto& of) { return std::tie(of.N, of.V, of.B, of.D, of.I, of.notZ, of.C); }
  static auto Registers(auto& of) { return std::tie(of.A, of.X, of.Y, of.SP, of.IR, of.PC); }

  void Store() {
    Registers(owner) = Registers(*this);
    Flags(owner) = Flags(*this);
  }

  uint8_t PS() {
    Store();
    return owner.PS();
  }

  void PS(uint8_t flags) {
    owner.PS(flags);
    Flags(*this) = Flags(owner);
  }

  uint8_t peek(uint16_t address) {
    const uint8_t value = mySystem->peek(address);
    owner.myLastAccessWasRead = true;
    return value;
  }

  void poke(uint16_t address, uint8_t value) {
    mySystem->poke(address, value);
    owner.myLastAccessWasRead = false;
  }

  // False for an illegal instruction.
  bool Step() {
    uint16_t operandAddress = 0;
    uint8_t operand = 0;
    IR = peek(PC++);
    mySystem->incrementCycles(owner.myInstructionSystemCycleTable[IR]);
    switch (IR) {
#include <ale/emucore/M6502Low.ins>
      default:
        return false;
    }
    return true;
  }
};

// The console has no interrupts. Only the video chip and an illegal instruction stop the loop.
[[gnu::flatten]] bool Fast6502::execute(uint32_t instructions) {
  myExecutionStatus &= FatalErrorBit;
  Core core{*this};
  for (; myExecutionStatus == 0 && instructions != 0; --instructions) {
    if (!core.Step()) myExecutionStatus |= FatalErrorBit;
  }
  core.Store();
  return !fatalError();
}

}  // namespace

void UseFast6502(System& console) {
  const std::unique_ptr<M6502Low> plain(&dynamic_cast<M6502Low&>(console.m6502()));
  console.attach(std::make_unique<Fast6502>(*plain).release());
}

}  // namespace dqn::atari
