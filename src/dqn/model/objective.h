// What an update minimises: a loss between the network's outputs and a bootstrapped target.
#pragma once

#include <vector>

#include "dqn/model/losses/categorical.h"
#include "dqn/model/losses/hl_gauss.h"
#include "dqn/model/losses/huber.h"
#include "dqn/model/losses/quantile.h"
#include "dqn/model/losses/squared.h"
#include "dqn/model/rule_choice.h"
#include "dqn/model/targets/double.h"
#include "dqn/model/targets/max.h"
#include "dqn/model/targets/munchausen.h"

namespace dqn {

using LossChoice = RuleChoice<HuberLoss, SquaredLoss, CategoricalLoss, QuantileLoss, HlGaussLoss>;
using TargetChoice = RuleSchedule<MaxTarget, DoubleTarget, MunchausenTarget>;

struct Objective {
  LossChoice::Any loss;
  TargetChoice::Any target;
  float sample_weight = 1;  // 1 sums over the batch; 1 / batch size takes the mean.
};

struct SampleResult {
  float q;
  float target;
  float loss;  // Before any weight.
  float priority;
};

struct UpdateResult {
  std::vector<SampleResult> samples;
  float gradient_norm = 0;  // Before any limit.
};

template <class Loss>
DQN_HOST_DEVICE SampleResult ScoreWith(const Head& head, const Loss& loss, float sample_weight,
                                       const Transition& transition, const Bootstrap& bootstrap,
                                       const SampleOutputs& outputs, float* d_output) {
  float next_atoms[kMaxAtoms];
  if constexpr (Loss::kNeedsNextAtoms) {
    QRow(head, outputs.next_target).Atoms(bootstrap.next_action, next_atoms);
    if (head.readout.kind == Readout::Kind::kSoftmax) Softmax(next_atoms, head.readout.atoms);
  }
  const Target target{bootstrap.reward, transition.discount, bootstrap.next_value, next_atoms};

  float atoms[kMaxAtoms];
  atoms[0] = 0;  // The compiler cannot know that there is one. Clearing all is slow on a GPU.
  float d_atoms[kMaxAtoms];
  QRow(head, outputs.online).Atoms(transition.action, atoms);
  const LossValue value = loss(atoms, target, d_atoms);
  for (int i = 0; i < head.readout.atoms; ++i) d_atoms[i] *= sample_weight * transition.weight;
  head.Backward(transition.action, d_atoms, d_output);
  return {head.readout.Q(atoms), target.Value(), value.loss, value.priority};
}

// One sample's loss, and its gradient at the network's outputs.
DQN_HOST_DEVICE inline SampleResult ScoreSample(const Head& head, const Objective& objective,
                                                const Transition& transition,
                                                const SampleOutputs& outputs, float* d_output) {
  const Bootstrap bootstrap = VisitRule(
      objective.target, [&](const auto& rule) { return rule(head, transition, outputs); });
  return VisitRule(objective.loss, [&](const auto& loss) {
    return ScoreWith(head, loss, objective.sample_weight, transition, bootstrap, outputs, d_output);
  });
}

}  // namespace dqn
