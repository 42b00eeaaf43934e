#pragma once

#include <vector>

#include "dqn/base/archive.h"
#include "dqn/policy/screen_features.h"

namespace dqn {

// Replacing eligibility traces on one action's weights. Only those that still count are kept.
class Traces {
 public:
  static constexpr float kLeast = 0.01f;

  // Multiplies all by `factor`, and drops those that fall below kLeast.
  void Decay(float factor) {
    size_t kept = 0;
    for (size_t i = 0; i < features_.size(); ++i) {
      features_[kept] = features_[i];
      values_[kept] = values_[i] * factor;
      kept += values_[kept] >= kLeast ? 1 : 0;
    }
    features_.resize(kept);
    values_.resize(kept);
  }

  // Sets these features' traces to 1.
  void Replace(const ActiveFeatures& active) {
    Traces merged;
    size_t old = 0;
    for (const int32_t feature : active) {
      for (; old < features_.size() && features_[old] <= feature; ++old) {
        if (features_[old] < feature) merged.Append(features_[old], values_[old]);
      }
      merged.Append(feature, 1);
    }
    for (; old < features_.size(); ++old) merged.Append(features_[old], values_[old]);
    *this = std::move(merged);
  }

  void AddTo(float* weights, float scale) const {
    for (size_t i = 0; i < features_.size(); ++i) weights[features_[i]] += scale * values_[i];
  }

  void State(Archive& archive, size_t feature_count) {
    archive("trace_features", features_);
    values_.resize(features_.size());
    archive.Fixed("trace_values", std::span(values_));
    for (const int32_t feature : features_) {
      Archive::Require(feature >= 0 && static_cast<size_t>(feature) < feature_count,
                       "trace_features");
    }
  }

 private:
  void Append(int32_t feature, float value) {
    features_.push_back(feature);
    values_.push_back(value);
  }

  ActiveFeatures features_;
  std::vector<float> values_;
};

}  // namespace dqn
