#pragma once

#include <cstddef>
#include <vector>

namespace dqn {

// Non-negative values, from which an index can be drawn in proportion to its value.
class SumTree {
 public:
  explicit SumTree(size_t size) : size_(size), nodes_(2 * size) {}

  size_t size() const { return size_; }
  double total() const { return nodes_[1]; }
  double at(size_t index) const { return nodes_[size_ + index]; }

  // Sums are made afresh from their two parts, so no error builds up.
  void Set(size_t index, double value) {
    size_t node = size_ + index;
    nodes_[node] = value;
    while ((node /= 2) > 0) nodes_[node] = nodes_[2 * node] + nodes_[2 * node + 1];
  }

  // `fraction` is in [0, 1]. Rounding cannot lead to a value of 0, unless the total is 0.
  size_t Find(double fraction) const {
    double mass = fraction * total();
    size_t node = 1;
    while (node < size_) {
      node *= 2;
      if (mass >= nodes_[node] && nodes_[node + 1] > 0) mass -= nodes_[node++];
    }
    return node - size_;
  }

 private:
  size_t size_;
  std::vector<double> nodes_;  // Node i is the sum of nodes 2i and 2i + 1. The values come last.
};

}  // namespace dqn
