#include <set>

#include "dqn/agent/evaluation.h"
#include "dqn/agent/rollout.h"
#include "support.h"

namespace dqn {
namespace {

Policy MakeNoisyPolicy(bool noisy_evaluation) {
  const NetworkOptions network{.conv_filters = {5},
                               .conv_kernels = {4},
                               .conv_strides = {2},
                               .hidden = {9},
                               .noisy = true,
                               .noisy_sigma = 2,
                               .noisy_evaluation = noisy_evaluation};
  PolicySettings settings;
  settings.network = network;
  settings.eval_protocol = "greedy";
  Policy policy = Policy::For(settings, ErraticEnv::Make()->spec());
  policy.parameters = policy.network().InitialParameters(1);
  return policy;
}

std::vector<double> ComputeScores(const Policy& policy, int thread_count) {
  ThreadPool pool(thread_count);
  const EvaluationJob job{&policy, FindProtocol("greedy"), EnvOptions(), 3, "auto", nullptr};
  return Evaluate(job, ErraticEnv::Make, pool).value().scores;
}

TEST(ForwardWithNoise, EqualsAForwardPassAfterSetNoise) {
  for (const FrameShape frame : {FrameShape{12, 12}, {12, 12, 2, 70}, {0, 0, 1, 130}}) {
    for (const std::vector<int>& hidden : {std::vector<int>{9}, {70, 130}}) {
      const Network network({.conv_filters = {70},
                             .conv_kernels = {4},
                             .conv_strides = {4},
                             .hidden = hidden,
                             .dueling = true,
                             .dueling_streams = true,
                             .noisy = true,
                             .readout = {.atoms = 31}},
                            frame, 5);
      Random random = TestRandom(1);
      std::vector<uint8_t> states(3 * network.stack.bytes());
      for (uint8_t& byte : states) byte = random.Below(64);  // As floats, these stay small.
      ThreadPool pool(2);
      const auto backend = MakeBackend(network, {}, pool);
      backend->Write(Array::kOnline, network.InitialParameters(1));
      const auto pass = backend->NewPass(3);
      const PlainFrames frames(states, frame);
      pass->Load(frames.All());
      const Noise noise = network.DrawNoise(TestRandom(2));

      backend->SetNoise(Array::kOnline, network.DrawNoise(TestRandom(3)));
      ForwardWithNoise(*pass, noise);
      const std::vector<float> actual(std::from_range, pass->Outputs(Array::kOnline));
      backend->SetNoise(Array::kOnline, noise);
      pass->Forward(Array::kOnline);
      EXPECT_THAT(pass->Outputs(Array::kOnline), testing::ElementsAreArray(actual));
    }
  }
}

TEST(NoisyEvaluation, ChangesTheScoresButNotWithTheThreadCount) {
  const Policy policy = ParsePolicy(SerializePolicy(MakeNoisyPolicy(true)));
  const std::vector<double> scores = ComputeScores(policy, 1);
  EXPECT_EQ(ComputeScores(policy, 4), scores);
  EXPECT_NE(ComputeScores(MakeNoisyPolicy(false), 1), scores);
}

TEST(NoisyEvaluation, WithoutTheSettingTheSigmasHaveNoEffect) {
  Policy policy = MakeNoisyPolicy(false);
  const std::vector<double> expected = ComputeScores(policy, 1);
  std::ranges::fill(std::span(policy.parameters).last(policy.network().sigma_offset()), 0.0f);
  EXPECT_EQ(ComputeScores(policy, 1), expected);
}

// Every observation is the same, so only the noise can change the action.
class ConstantEnv final : public Environment {
 public:
  const EnvSpec& spec() const override { return spec_; }
  void Reset(uint64_t /*seed*/, std::span<uint8_t> frame) override { Step(0, frame); }
  Outcome Step(int /*action*/, std::span<uint8_t> frame) override {
    std::ranges::fill(frame, 200);
    return {};
  }

 private:
  EnvSpec spec_ = ErraticEnv::Make()->spec();
};

TEST(NoisyEvaluation, DrawsAtEveryStepAndLeavesQValuesAlone) {
  const Policy policy = MakeNoisyPolicy(true);
  QFunction network(policy, "auto", /*keep_noise=*/true);
  ConstantEnv env;
  const auto play = [&](int episode_index) {
    Rollout rollout(env, &network, 0, 1, episode_index);
    std::vector<int> actions(50);
    for (int& action : actions) action = rollout.Step();
    EXPECT_EQ(network.QValues(rollout.state()), QFunction(policy).QValues(rollout.state()));
    return actions;
  };
  const std::vector<int> actions = play(0);
  EXPECT_EQ(std::set(actions.begin() + 4, actions.end()).size(), 3);
  EXPECT_NE(play(1), actions);
  EXPECT_EQ(play(0), actions);
}

}  // namespace
}  // namespace dqn
