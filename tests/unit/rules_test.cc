// Heads, targets and losses on numbers that can be checked on paper.
#include <cmath>

#include "dqn/model/objective.h"
#include "support.h"

namespace dqn {
namespace {

using testing::FloatNear;
using testing::Pointwise;
using Floats = std::vector<float>;

TEST(PortableMath, AgreesWithTheCLibrary) {
  for (int i = -6000; i <= 6000; ++i) {
    const float x = static_cast<float>(i) / 97;
    ASSERT_NEAR(Exp(x) / std::exp(double{x}), 1, 3e-7) << x;
    ASSERT_NEAR(Log(std::exp(x)), std::log(double{std::exp(x)}), 1e-7 * (1 + std::abs(x))) << x;
    ASSERT_NEAR(Erf(x / 10), std::erf(x / 10), 5e-7) << x;
  }
  EXPECT_TRUE(std::isnan(Exp(NAN)));
}

TEST(Head, DuelingAddsTheValueToCentredAdvantages) {
  const Head head{3, true, {}};
  const Floats output = {1, 5, 0, 10};
  EXPECT_EQ(QRow(head, output.data()).Q(1), 13);
  EXPECT_EQ(QRow(head, output.data()).Greedy(), 1);
  Floats d_output(4);
  const float d_q = 3;
  head.Backward(1, &d_q, d_output.data());
  EXPECT_EQ(d_output, (Floats{-1, 2, -1, 3}));
}

TEST(Targets, MaxDoubleAndMunchausen) {
  const Head head{2, false, {}};
  const Floats even = {4, 4};
  const Floats next_online = {9, 0};
  const Floats next_target = {1, 2};
  const SampleOutputs outputs{nullptr, even.data(), next_online.data(), next_target.data()};
  const Transition transition{0, 0.5f, 0.9f};
  EXPECT_EQ(MaxTarget()(head, transition, outputs).next_value, 2);
  EXPECT_EQ(DoubleTarget()(head, transition, outputs).next_value, 1);
  const Bootstrap soft = MunchausenTarget{.alpha = 0.5f, .tau = 1}(head, transition, outputs);
  EXPECT_NEAR(soft.reward + 0.9 * soft.next_value,
              0.5 + 0.5 * std::log(0.5) + 0.9 * std::log(std::exp(1) + std::exp(2)), 1e-6);
  EXPECT_EQ(soft.next_action, 1);
  EXPECT_EQ(soft.next_value, 2);
}

template <class Loss>
void ExpectLoss(const Loss& loss, const Floats& atoms, const Target& target, double value,
                const Floats& gradient) {
  Floats d_atoms(atoms.size());
  EXPECT_NEAR(loss(atoms.data(), target, d_atoms.data()).loss, value, 1e-4);
  EXPECT_THAT(d_atoms, Pointwise(FloatNear(1e-4), gradient));
}

TEST(Losses, SquaredAndHuber) {
  const Target two{1, 0.5f, 2, nullptr};
  ExpectLoss(SquaredLoss(), {5}, two, 4.5, {3});
  ExpectLoss(HuberLoss(), {5}, two, 2.5, {1});
  ExpectLoss(HuberLoss(), {1.5f}, two, 0.125, {-0.5f});
}

// The levels are 1/4 and 3/4, and the targets 0.5 and 4. The errors are -0.5, -4; and 0.5, -3.
TEST(Losses, Quantile) {
  const Floats next = {0.5f, 4};
  ExpectLoss(QuantileLoss{2}, {0, 1}, {0, 1, 0, next.data()},
             (0.25 * 0.125 + 0.25 * 3.5 + 0.25 * 0.125 + 0.75 * 2.5) / 2, {-0.1875f, -0.3125f});
}

// The bins' edges are 1 and 3 deviations from the target.
TEST(Losses, HlGauss) {
  const float middle = 0.682689f / 0.997300f;
  const float side = (1 - middle) / 2;
  ExpectLoss(HlGaussLoss{{Readout::Kind::kSoftmax, 3, -1, 1}, 0.5f}, {0, 0, 0}, {0, 0, 0, nullptr},
             std::log(3), {1.0f / 3 - side, 1.0f / 3 - middle, 1.0f / 3 - side});
}

TEST(Losses, CategoricalProjection) {
  const CategoricalLoss loss{{Readout::Kind::kSoftmax, 3, -1, 1}};
  const Floats next = {0.5f, 0.25f, 0.25f};
  const auto project = [&](float reward, float discount) {
    Floats masses(3);
    loss.Project({reward, discount, 0, next.data()}, masses.data());
    return masses;
  };
  EXPECT_EQ(project(0, 1), next);
  EXPECT_EQ(project(1, 1), (Floats{0, 0.5f, 0.5f}));
  EXPECT_EQ(project(0, 0.5f), (Floats{0.25f, 0.625f, 0.125f}));
  EXPECT_EQ(project(0.25f, 0), (Floats{0, 0.75f, 0.25f}));
  EXPECT_EQ(project(-7, 1), (Floats{1, 0, 0}));
  EXPECT_EQ(project(7, 1), (Floats{0, 0, 1}));
  ExpectLoss(loss, {0, 0, 0}, {7, 1, 0, next.data()}, std::log(3), {1.0f / 3, 1.0f / 3, -2.0f / 3});
}

// A factor is sign(x) sqrt|x|, so its fourth power is the square of a standard normal number.
TEST(Noise, ComesFromAStandardNormal) {
  const Network network({.conv_filters = {}, .hidden = {}, .noisy = true}, {200, 200}, 2);
  const Floats factors = network.DrawNoise(TestRandom(1))[0].inputs;
  const auto mean_power = [&](int power) {
    double sum = 0;
    for (const float factor : factors) sum += std::pow(factor, power);
    return sum / static_cast<double>(factors.size());
  };
  EXPECT_NEAR(mean_power(1), 0, 0.01);
  EXPECT_NEAR(mean_power(4), 1, 0.015);
  EXPECT_NEAR(mean_power(8), 3, 0.1);
}

}  // namespace
}  // namespace dqn
