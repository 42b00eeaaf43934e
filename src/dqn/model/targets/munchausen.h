#pragma once

#include "dqn/model/targets/bootstrap.h"

namespace dqn {

// Munchausen DQN (Vieillard et al. 2020). With pi = softmax(Q / tau) from the target network, the
// reward gains alpha tau ln pi(a | s), and the next state has its soft value. An n-step return
// gains this for its first step only.
struct MunchausenTarget {
  static constexpr char kName[] = "munchausen";
  static constexpr ExtraPass kExtraPass = ExtraPass::kTarget;
  float alpha = 0.9f;
  float tau = 0.03f;
  float floor = -1;

  void Describe(Options& options) {
    options.Add("munchausen_alpha", alpha, {0, 1}, "Weight of the Munchausen term.");
    options.Add("munchausen_tau", tau, {1e-6, 1e6}, "Temperature of its policy.");
    options.Add("munchausen_floor", floor, {-1e6, 0}, "Lower limit on tau ln pi.");
  }

  DQN_HOST_DEVICE Bootstrap operator()(const Head& head, const Transition& transition,
                                       const SampleOutputs& outputs) const {
    const QRow now(head, outputs.target, outputs.mask);
    const QRow next(head, outputs.next_target, outputs.next_mask);
    const float best = now.Q(now.Greedy());
    const float tau_log_pi = Clamp(now.Q(transition.action) - best - Softness(now, best), floor, 0);
    // What the soft value adds to the greedy one goes with the reward, where it also shifts a
    // distribution of returns.
    const int action = next.Greedy();
    const float value = next.Q(action);
    const float softness = transition.discount * Softness(next, value);
    return {transition.reward + alpha * tau_log_pi + softness, value, action};
  }

  // By how much the soft value, tau ln sum exp(Q / tau), exceeds the best Q.
  DQN_HOST_DEVICE float Softness(const QRow& row, float best) const {
    float sum = 0;
    for (int a = 0; a < row.actions(); ++a) sum += row.Allows(a) ? Exp((row.Q(a) - best) / tau) : 0;
    return tau * Log(sum);
  }
};

}  // namespace dqn
