#include "dqn/backend/backend.h"

#include <cmath>
#include <limits>

#include "dqn/base/hash.h"
#include "dqn/base/system.h"
#include "dqn/cuda/divisor.h"
#include "plain_network.h"
#include "support.h"

namespace dqn {
namespace {

struct Problem {
  Network network;
  std::vector<uint8_t> pixels;
  InputStats stats;
  std::vector<Transition> transitions;
};

struct Result {
  std::vector<float> outputs;
  Parameters gradient, updated;
  float gradient_norm = 0;

  bool operator==(const Result&) const = default;
};

// `noise` is the share of pixels that differ from a common picture.
Problem MakeProblem(const NetworkOptions& options, FrameShape frame, int states, double noise,
                    Random& random) {
  Problem problem{Network(options, frame, 1 + random.Below(20)), {}, {}, {}};
  std::vector<uint8_t> picture(frame.pixel_bytes());
  for (size_t i = 0; i < picture.size(); ++i) picture[i] = i < picture.size() / 2 ? 0 : 90;
  if (options.subtract_background) problem.stats.background = picture;
  for (int i = 0; i < frame.features; ++i) {
    problem.stats.feature_mean.push_back(static_cast<float>(random.Below(2)));
    problem.stats.feature_scale.push_back(static_cast<float>(random.Fraction()));
  }
  for (int f = 0; f < states * options.stack_frames; ++f) {
    for (const uint8_t usual : picture) {
      problem.pixels.push_back(random.Chance(noise) ? random.Below(256) : usual);
    }
    for (int i = 0; i < frame.features; ++i) {
      const auto bytes =
          std::bit_cast<std::array<uint8_t, 4>>(static_cast<float>(random.Below(4) - 1));
      problem.pixels.insert(problem.pixels.end(), bytes.begin(), bytes.end());
    }
  }
  for (int i = 0; i < states; ++i) {
    problem.transitions.push_back(
        {random.Below(problem.network.head.actions), static_cast<float>(random.Fraction()) + 1, 0});
  }
  return problem;
}

Problem RandomProblem(uint64_t seed) {
  Random random = TestRandom(seed);
  FrameShape frame{5 + random.Below(20), 5 + random.Below(20), 1 + random.Below(3)};
  if (seed % 2 == 0) frame.features = 1 + random.Below(40);
  NetworkOptions options{.stack_frames = 1 + random.Below(4),
                         .subtract_background = random.Chance(0.5),
                         .conv_filters = {},
                         .conv_kernels = {},
                         .conv_strides = {},
                         .hidden = {},
                         .dueling = random.Chance(0.5)};
  int side = std::min(frame.height, frame.width);
  for (int layers = random.Below(4); layers > 0; --layers) {
    options.conv_filters.push_back(1 + random.Below(random.Chance(0.2) ? 80 : 20));
    const int kernel = options.conv_kernels.emplace_back(1 + random.Below(std::min(side, 8)));
    side = (side - kernel) / options.conv_strides.emplace_back(1 + random.Below(4)) + 1;
  }
  for (int layers = random.Below(3); layers > 0; --layers) {
    options.hidden.push_back(1 + random.Below(150));
  }
  if (seed % 6 == 0) frame = {.features = frame.features};
  const double noise = random.Chance(0.3) ? 1 : 0.01;
  return MakeProblem(options, frame, 1 + random.Below(6), noise, random);
}

Result Compute(const Problem& problem, const std::string& simd, int threads) {
  ThreadPool pool(threads);
  const auto backend = MakeBackend(problem.network, {.simd = simd}, pool);
  backend->Write(Array::kOnline, problem.network.InitialParameters(1));
  backend->SetInputStats(problem.stats);
  const PlainFrames frames(problem.pixels, problem.network.stack.frame);
  const auto pass = backend->NewPass(1);
  pass->Load(frames.All());
  pass->Forward(Array::kOnline);
  pass->RunLoss({SquaredLoss(), MaxTarget(), 1}, problem.transitions, *pass, Array::kOnline);
  pass->Backward();
  Adam adam;
  adam.Prepare(0.01, 1);
  backend->Apply({adam, 0.5}, {});
  const float norm = backend->TakeResults().at(0).gradient_norm;
  return {{pass->Outputs(Array::kOnline).begin(), pass->Outputs(Array::kOnline).end()},
          backend->Read(Array::kGradient),
          backend->Read(Array::kOnline),
          norm};
}

double Norm(const std::vector<double>& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares);
}

double RelativeError(const std::vector<float>& ours, const std::vector<double>& exact) {
  std::vector<double> errors = exact;
  for (size_t i = 0; i < errors.size(); ++i) errors[i] -= ours.at(i);
  return Norm(errors) / Norm(exact);
}

TEST(CpuBackend, AgreesWithItsPlainTwinOnRandomShapes) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const Problem problem = RandomProblem(seed);
    const Network& network = problem.network;
    PlainNetwork twin(network, network.InitialParameters(1));
    std::vector<double> outputs;
    std::vector<double> gradient(network.parameter_count());
    for (size_t i = 0; i < problem.transitions.size(); ++i) {
      const auto state =
          std::span(problem.pixels).subspan(i * network.stack.bytes(), network.stack.bytes());
      const std::vector<double> output = twin.Forward(state, problem.stats);
      outputs.insert(outputs.end(), output.begin(), output.end());
      const std::vector<float> rounded(output.begin(), output.end());
      std::vector<float> d_output(output.size());
      const Transition& transition = problem.transitions[i];
      const float error =
          QRow(network.head, rounded.data()).Q(transition.action) - transition.reward;
      network.head.Backward(transition.action, &error, d_output.data());
      twin.Backward({d_output.begin(), d_output.end()}, gradient);
    }
    for (const std::string& simd : AvailableSimd()) {
      SCOPED_TRACE(fmt::format("seed {}, {}", seed, simd));
      const Result result = Compute(problem, simd, 2);
      EXPECT_LT(RelativeError(result.outputs, outputs), 1e-5);
      EXPECT_LT(RelativeError(result.gradient, gradient), 1e-5);
      EXPECT_NEAR(result.gradient_norm / Norm(gradient), 1, 1e-5);
    }
  }
}

TEST(CpuBackend, GivesTheSameBitsOnAnyThreadsAndAnyFusedInstructionSet) {
  Random random = TestRandom(1);
  std::vector<Problem> problems = {MakeProblem({}, {84, 84}, 12, 0.02, random)};
  for (uint64_t seed = 100; seed < 110; ++seed) problems.push_back(RandomProblem(seed));
  uint64_t bits = 0;
  for (const Problem& problem : problems) {
    const Result expected = Compute(problem, "auto", 1);
    bits = Hash(expected.updated, Hash(expected.outputs, bits));
    EXPECT_TRUE(Compute(problem, "auto", 5) == expected);
    for (const std::string& simd : AvailableSimd()) {
      if (simd == "sse4" || simd == "portable") continue;
      EXPECT_TRUE(Compute(problem, simd, 2) == expected) << simd;
    }
  }
  RecordProperty("simd", AvailableSimd()[0]);  // For comparing with another architecture's.
  RecordProperty("bits", HashText(bits));
}

TEST(CpuBackend, AStatesOutputsDoNotDependOnItsBatch) {
  Random random = TestRandom(2);
  Problem problem = MakeProblem({}, {84, 84}, 8, 0.002, random);
  const Result batch = Compute(problem, "auto", 1);
  problem.pixels.erase(problem.pixels.begin(), problem.pixels.end() - 4L * 84 * 84);
  problem.transitions.resize(1);
  const Result alone = Compute(problem, "auto", 1);
  EXPECT_TRUE(std::equal(alone.outputs.rbegin(), alone.outputs.rend(), batch.outputs.rbegin()));
}

// Other states excite other rows at each update, and some rows none. Half of the moments start
// where a long decay would have left them.
TEST(CpuBackend, SkippingRowsLeavesEveryUpdateAsAPlainLoopWould) {
  Random random = TestRandom(3);
  const NetworkOptions options{
      .conv_filters = {20}, .conv_kernels = {4}, .conv_strides = {4}, .hidden = {70}};
  const Problem problem = MakeProblem(options, {12, 12}, 8, 0.02, random);
  const Network& network = problem.network;
  ThreadPool pool(2);
  for (OptimizerChoice::Any optimizer : {OptimizerChoice::Any(Adam()), {RmsProp()}}) {
    Parameters weights = network.InitialParameters(1);
    Parameters first(weights.size(), 1e-3f);
    Parameters second(weights.size(), 1e-3f);
    for (size_t i = 0; i < first.size(); ++i) first[i] = i % 180 < 90 ? 1e-37f : first[i];
    const auto backend = MakeBackend(network, {}, pool);
    backend->Write(Array::kOnline, weights);
    backend->Write(Array::kFirstMoment, first);
    backend->Write(Array::kSecondMoment, second);
    for (size_t update = 0; update < problem.transitions.size(); ++update) {
      const auto gradient_on = [&](Backend& device) {
        const size_t bytes = network.stack.bytes();
        const PlainFrames state({&problem.pixels[update * bytes], bytes}, network.stack.frame);
        const auto pass = device.NewPass(1);
        pass->Load(state.All());
        pass->Forward(Array::kOnline);
        pass->RunLoss({SquaredLoss(), MaxTarget(), 1}, {&problem.transitions[update], 1}, *pass,
                      Array::kOnline);
        pass->Backward();
        return device.Read(Array::kGradient);
      };
      const auto fresh = MakeBackend(network, {}, pool);
      fresh->Write(Array::kOnline, weights);
      const Parameters gradient = gradient_on(*fresh);
      ASSERT_EQ(gradient_on(*backend), gradient);
      std::visit(
          [&](auto& rule) {
            const FlushDenormals flush;
            rule.Prepare(0.01, static_cast<int64_t>(update) + 1);
            for (size_t i = 0; i < weights.size(); ++i) {
              rule.Update(gradient[i], weights[i], first[i], second[i]);
            }
          },
          optimizer);
      backend->Apply({optimizer}, {});
      ASSERT_EQ(backend->Read(Array::kOnline), weights);
      ASSERT_EQ(backend->Read(Array::kSecondMoment), second);
    }
  }
}

// Found by the fuzzer: the NaN reached channels that are only padding, and was used as an input.
TEST(CpuBackend, ANaNReachesTheOutputsAndStaysInBounds) {
  const Network network({.conv_filters = {}, .hidden = {3, 33}}, {2, 2}, 2);
  Parameters weights = network.InitialParameters(1);
  weights[network.layers[0].first_bias()] = NAN;
  const std::vector<uint8_t> pixels(network.stack.bytes(), 9);
  const PlainFrames frames(pixels, network.stack.frame);
  ThreadPool pool(1);
  for (const std::string& simd : AvailableSimd()) {
    const auto backend = MakeBackend(network, {.simd = simd}, pool);
    backend->Write(Array::kOnline, weights);
    const auto pass = backend->NewPass(1);
    pass->Load(frames.All());
    pass->Forward(Array::kOnline);
    EXPECT_TRUE(std::isnan(pass->Outputs(Array::kOnline)[0]));
    EXPECT_THAT(pass->Activations(1), testing::Each(testing::IsNan()));
  }
}

TEST(CudaDivisor, DividesAsAnIntDoes) {
  constexpr int kMax = std::numeric_limits<int>::max();
  Random random = TestRandom(4);
  for (int i = 1; i < 3000; ++i) {
    const int value = i < 1000 ? i : 1 + random.Below(kMax >> i % 20);
    const cuda::Divisor divisor(value);
    const int last_multiple = kMax / value * value;
    for (const int n :
         {0, value - 1, value, random.Below(kMax), last_multiple - 1, last_multiple, kMax}) {
      ASSERT_EQ(n / divisor, n / value) << n << " / " << value;
      ASSERT_EQ(n % divisor, n % value);
    }
  }
}

TEST(Network, InitialWeightsHaveTheChosenVariance) {
  for (const auto& [kind, variance] : {std::pair{WeightInit::kTorch, 1 / (3.0 * 400)},
                                       {WeightInit::kXavier, 2.0 / (400 + 200)},
                                       {WeightInit::kHe, 2.0 / 400}}) {
    const Network network({.conv_filters = {}, .hidden = {200}, .weight_init = kind}, {10, 10}, 2);
    const Parameters values = network.InitialParameters(1);
    const size_t weights = network.layers[0].first_bias();
    double squares = 0;
    for (size_t i = 0; i < weights; ++i) squares += values[i] * values[i];
    EXPECT_NEAR(squares / static_cast<double>(weights) / variance, 1, 0.02);
    EXPECT_EQ(values[weights] != 0, kind == WeightInit::kTorch);
  }
}

TEST(Network, RefusesLayersThatDoNotFit) {
  EXPECT_INPUT_ERROR(Network({}, {20, 20}, 4), "conv3's 3x3 kernel is larger than its 1x1 input");
  EXPECT_INPUT_ERROR(Network({.conv_filters = {8}}, {84, 84}, 4), "equally long");
  EXPECT_INPUT_ERROR(Network({.hidden = {16384, 16384}}, {84, 84}, 4), "the limit is");
}

}  // namespace
}  // namespace dqn
