// Shows the library's insides to the Python tests, which hold them against other implementations.
//
//   probe simd               prints the instruction sets that this processor can run
//   probe play IN OUT        plays IN's actions, and records the frames and outcomes
//   probe learn IN OUT       makes a few updates from IN's batch, and records each stage
//
// IN and OUT are safetensors files of flat arrays. IN's metadata holds a run's options.
#include <fmt/format.h>

#include <exception>
#include <list>

#include "dqn/atari/atari_env.h"
#include "dqn/atari/games.h"
#include "dqn/base/file.h"
#include "dqn/policy/safetensors.h"
#include "dqn/run/resolve.h"

namespace dqn {
namespace {

template <class T>
std::vector<T> Get(const TensorFile& file, const std::string& name) {
  const std::string_view bytes = file.tensors.at(name).bytes;
  std::vector<T> values(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
  return values;
}

class Record {
 public:
  template <class Range>
  void Put(const std::string& name, const Range& values) {
    const std::string& bytes = kept_.emplace_back(reinterpret_cast<const char*>(values.data()),
                                                  values.size() * sizeof(values[0]));
    file_.tensors[name] = {sizeof(values[0]) == 1 ? "U8" : "F32", {std::ssize(values)}, bytes};
  }

  void Save(const char* path) const {
    OutputFile file(path, OutputFile::Mode::kTruncate);
    file.Write(SerializeTensors(file_));
    file.Flush();
  }

 private:
  std::list<std::string> kept_;
  TensorFile file_;
};

void Play(const Config& config, const TensorFile& input, Record& record) {
  const auto env = atari::MakeAtari(config.dqn.policy.env);
  std::vector<uint8_t> frame(env->spec().frame.bytes());
  env->Reset(config.seed, frame);
  std::vector<uint8_t> frames = frame;
  std::vector<float> outcomes;
  for (const int action : Get<int32_t>(input, "actions")) {
    const Outcome outcome = env->Step(action, frame);
    frames.append_range(frame);
    outcomes.insert(outcomes.end(),
                    {outcome.reward, outcome.terminated ? 1.0f : 0, outcome.life_lost ? 1.0f : 0});
    if (outcome.game_over()) break;
  }
  record.Put("frames", frames);
  record.Put("outcomes", outcomes);
}

void RecordGradient(Learner& learner, const Network& network, const std::string& prefix,
                    Record& record) {
  for (int layer = 0; layer + 1 < std::ssize(network.layers); ++layer) {
    record.Put(fmt::format("{}activations{}", prefix, layer), learner.pass().Activations(layer));
  }
  for (const auto& [name, weights] :
       {std::pair{"online", Array::kOnline}, {"target", Array::kTarget}}) {
    const Noise noise = learner.NoiseOn(weights);
    for (size_t layer = network.first_noisy_layer(); layer < noise.size(); ++layer) {
      record.Put(fmt::format("{}{}_in{}", prefix, name, layer), noise[layer].inputs);
      record.Put(fmt::format("{}{}_out{}", prefix, name, layer), noise[layer].outputs);
    }
  }
  record.Put(prefix + "q", QValuesOf(network.head, learner.pass().Outputs(Array::kOnline)));
  record.Put(prefix + "gradient", learner.Read(Array::kGradient));
}

void Learn(const Config& config, const TensorFile& input, Record& record) {
  constexpr int kUpdates = 3;
  constexpr int kActions = 6;
  const int side = config.dqn.policy.env.frame_size;
  const Network network = config.dqn.NetworkFor({"", {side, side}, Names(kActions), 1, ""});
  const auto background = Get<uint8_t>(input, "background");
  const auto pixels = Get<uint8_t>(input, "states");
  const auto next_pixels = Get<uint8_t>(input, "next_states");
  const PlainFrames states(pixels, network.stack.frame);
  const PlainFrames next_states(next_pixels, network.stack.frame);
  Batch batch{states.All(), next_states.All(), {}};
  const auto rows = Get<float>(input, "transitions");
  for (size_t i = 0; i < rows.size(); i += 4) {
    batch.transitions.push_back({static_cast<int>(rows[i]), rows[i + 1], rows[i + 2], rows[i + 3]});
  }

  ThreadPool pool(2);
  Learner learner(config.dqn.learner, network, 1, config.device, pool);
  learner.SetWeights(network.InitialParameters(1));
  learner.SetInputStats({background, {}, {}});
  record.Put("weights0", learner.weights());

  for (int update = 0; update < kUpdates; ++update) {
    const std::string prefix = fmt::format("{}.", update);
    learner.ComputeGradient(batch);
    RecordGradient(learner, network, prefix, record);
    std::vector<float> losses;
    learner.ApplyGradient(update);
    const UpdateResult result = learner.TakeResults().at(0);
    for (const SampleResult& sample : result.samples) {
      losses.push_back(sample.loss);
    }
    record.Put(prefix + "losses", losses);
    record.Put(fmt::format("weights{}", update + 1), learner.weights());
    if (update == 1) learner.SyncTarget();
  }
}

}  // namespace
}  // namespace dqn

int main(int argc, char** argv) try {
  if (argc != 4) {
    fmt::print("{}\n", fmt::join(dqn::AvailableSimd(), " "));
    return 0;
  }
  const std::string bytes = dqn::ReadFile(argv[2], 1 << 30);
  const dqn::TensorFile input = dqn::ParseTensors(bytes);
  const auto identify = [](const std::string& name) { return dqn::atari::IdentifyGame(name); };
  const dqn::Config config = dqn::ResolveConfig({{}, input.metadata}, {identify, nullptr});
  dqn::Record record;
  (std::string_view(argv[1]) == "play" ? dqn::Play : dqn::Learn)(config, input, record);
  record.Save(argv[3]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
