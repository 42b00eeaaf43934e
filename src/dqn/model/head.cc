#include "dqn/model/head.h"

#include <algorithm>
#include <functional>

namespace dqn {

std::vector<float> QValuesOf(const Head& head, std::span<const float> outputs) {
  std::vector<float> q;
  for (size_t row = 0; row < outputs.size(); row += head.outputs()) {
    const QRow values(head, &outputs[row]);
    for (int action = 0; action < head.actions; ++action) q.push_back(values.Q(action));
  }
  return q;
}

std::vector<float> AtomsOf(const Head& head, std::span<const float> outputs) {
  std::vector<float> atoms(outputs.size() / head.outputs() * head.action_outputs());
  float* next = atoms.data();
  for (size_t row = 0; row < outputs.size(); row += head.outputs()) {
    const QRow values(head, &outputs[row]);
    for (int a = 0; a < head.actions; ++a, next += head.readout.atoms) values.Atoms(a, next);
  }
  return atoms;
}

std::vector<float> OutputGradientOf(const Head& head, std::span<const float> d_atoms) {
  const int atoms = head.readout.atoms;
  std::vector<float> d_outputs(d_atoms.size() / head.action_outputs() * head.outputs());
  std::vector<float> share(head.outputs());
  const float* d_action = d_atoms.data();
  for (auto row = d_outputs.begin(); row != d_outputs.end(); row += head.outputs()) {
    for (int action = 0; action < head.actions; ++action, d_action += atoms) {
      if (std::count(d_action, d_action + atoms, 0.0f) == atoms) continue;
      head.Backward(action, d_action, share.data());
      std::transform(share.begin(), share.end(), row, row, std::plus());
    }
  }
  return d_outputs;
}

}  // namespace dqn
