#pragma once

#include <span>
#include <vector>

#include "dqn/model/readout.h"

namespace dqn {

// What the last layer's outputs mean. They are [action][atom]. A dueling head (Wang et al. 2016,
// equation 9) has one more row, the state's value, and an atom is V + A(a) - mean A.
struct Head {
  int actions = 0;
  bool dueling = false;
  Readout readout;

  DQN_HOST_DEVICE int action_outputs() const { return actions * readout.atoms; }
  DQN_HOST_DEVICE int outputs() const { return action_outputs() + (dueling ? readout.atoms : 0); }

  // The gradient at the outputs, given the gradient at one action's atoms.
  DQN_HOST_DEVICE void Backward(int action, const float* d_atoms, float* d_output) const {
    const int atoms = readout.atoms;
    for (int i = 0; i < atoms; ++i) {
      const float share = dueling ? -d_atoms[i] / static_cast<float>(actions) : 0;
      for (int a = 0; a < actions; ++a) d_output[a * atoms + i] = share;
      d_output[action * atoms + i] += d_atoms[i];
      if (dueling) d_output[actions * atoms + i] = d_atoms[i];
    }
  }
};

// One state's outputs, read through a head. `mask` is as in a frame, or null.
class QRow {
 public:
  DQN_HOST_DEVICE QRow(const Head& head, const float* output, const uint8_t* mask = nullptr)
      : head_(head), output_(output), mask_(mask) {
    const int atoms = head.readout.atoms;
    for (int i = 0; i < atoms; ++i) offsets_[i] = 0;
    if (!head.dueling) return;
    for (int a = 0; a < head.actions; ++a) {
      for (int i = 0; i < atoms; ++i) offsets_[i] += output[a * atoms + i];
    }
    for (int i = 0; i < atoms; ++i) {
      offsets_[i] =
          output[head.action_outputs() + i] - offsets_[i] / static_cast<float>(head.actions);
    }
  }

  DQN_HOST_DEVICE int actions() const { return head_.actions; }
  DQN_HOST_DEVICE bool Allows(int action) const { return mask_ == nullptr || mask_[action] != 0; }

  DQN_HOST_DEVICE void Atoms(int action, float* atoms) const {
    const int count = head_.readout.atoms;
    for (int i = 0; i < count; ++i) atoms[i] = output_[action * count + i] + offsets_[i];
  }

  DQN_HOST_DEVICE float Q(int action) const {
    float atoms[kMaxAtoms];
    Atoms(action, atoms);
    return head_.readout.Q(atoms);
  }

  // The best action that is allowed. Ties go to the lowest.
  DQN_HOST_DEVICE int Greedy() const {
    int best = 0;
    while (best + 1 < head_.actions && !Allows(best)) ++best;
    float best_rank = Rank(best);
    for (int a = best + 1; a < head_.actions; ++a) {
      if (!Allows(a)) continue;
      const float rank = Rank(a);
      best = rank > best_rank ? a : best;
      best_rank = rank > best_rank ? rank : best_rank;
    }
    return best;
  }

 private:
  // Adding the state's value could round two advantages to the same Q.
  DQN_HOST_DEVICE float Rank(int action) const {
    return head_.readout.atoms == 1 ? output_[action] : Q(action);
  }

  const Head& head_;
  const float* output_;
  const uint8_t* mask_;
  float offsets_[kMaxAtoms];
};

// These take a whole batch, [state][output], or its atoms, [state][action][atom].
std::vector<float> QValuesOf(const Head& head, std::span<const float> outputs);  // [state][action]
std::vector<float> AtomsOf(const Head& head, std::span<const float> outputs);
std::vector<float> OutputGradientOf(const Head& head, std::span<const float> d_atoms);

}  // namespace dqn
