// The Atari environments and the replay, for use in someone else's training loop.
#include <numeric>

#include "dqn/agent/dqn_options.h"
#include "dqn/base/error.h"
#include "dqn/replay/uniform_sampler.h"
#include "support.h"

namespace dqn::python {
namespace {

struct StackOptions {
  int frames = 4;
  StackPadding padding = StackPadding::kZeros;
  int64_t seed = 0;

  void Describe(Options& options) {
    options.Add("stack_frames", frames, {1, 32}, "");
    options.AddChoice("stack_padding", padding, {"zeros", "repeat"}, "");
    options.Add("seed", seed, {0, 9e18}, "");
  }
};

struct EnvsOptions {
  EnvOptions env;
  ActorOptions actor;
  StackOptions stack;
  int threads = 0;

  void Describe(Options& options) {
    env.Describe(options);
    actor.Describe(options);
    stack.Describe(options);
    options.Add("threads", threads, {0, 1024}, "");
  }
};

class Envs {
 public:
  explicit Envs(Settings flags) {
    const EnvCatalog catalog = cli::AllEnvs([](const std::string& id) -> EnvCatalog {
      throw InputError("{} is not an Atari game", Quoted(id));
    });
    const Options options = OptionsOf(options_);
    options.Apply(catalog.identify(flags.extract("env").mapped()).implied);
    options.Apply(flags);
    pool_.emplace(options_.threads);
    Environments envs = MakeEnvironments(catalog.make, options_.env, options_.actor.envs, *pool_);
    const StackShape stack{envs[0]->spec().frame, options_.stack.frames, options_.stack.padding};
    actor_.emplace(options_.actor, std::move(envs), stack, options_.stack.seed, *pool_);
    experience_.resize(actor_->envs());
  }

  const EnvSpec& spec() const { return actor_->spec(); }

  nb::object States() const {
    std::vector<int> all(actor_->envs());
    std::ranges::iota(all, 0);
    const FrameShape frame = spec().frame;
    return ArrayOf(actor_->States(all).Bytes(frame))
        .attr("reshape")(all.size(), -1, frame.height, frame.width);
  }

  // Rewards, ends, the final frames of those that were truncated, and the finished games' scores.
  nb::tuple Step(const std::vector<int>& actions) {
    const auto valid = [&](int action) { return action >= 0 && action < spec().action_count(); };
    if (actions.size() != experience_.size() || !std::ranges::all_of(actions, valid)) {
      throw InputError("give {} actions, each from 0 to {}", experience_.size(),
                       spec().action_count() - 1);
    }
    {
      const nb::gil_scoped_release release;
      actor_->Step(actions, experience_);
    }
    std::vector<float> rewards;
    std::vector<uint8_t> ends;
    std::vector<uint8_t> final_frames;
    for (const Experience& step : experience_) {
      rewards.push_back(step.reward);
      ends.push_back(static_cast<uint8_t>(step.end));
      if (step.end == EpisodeEnd::kTruncated) {
        final_frames.append_range(step.final_frame);
      }
    }
    std::vector<double> scores;
    for (const GameResult& game : actor_->TakeGames()) scores.push_back(game.score);
    return nb::make_tuple(ArrayOf(rewards), ArrayOf(ends), ArrayOf(final_frames), scores);
  }

 private:
  EnvsOptions options_;
  std::optional<ThreadPool> pool_;
  std::optional<Actor> actor_;
  std::vector<Experience> experience_;
};

class Memory {
 public:
  Memory(const Settings& flags, int envs, int height, int width) {
    ReplayOptions replay;
    Options options = OptionsOf(stack_);
    replay.Describe(options);
    options.Apply(flags);
    if (envs < 1 || envs > 1024 || std::min(height, width) < 1 || std::max(height, width) > 4096) {
      throw InputError("a replay has 1 to 1024 envs, and frames with sides of 1 to 4096");
    }
    replay_.emplace(replay, StackShape{{height, width}, stack_.frames, stack_.padding}, envs,
                    Spaces::kMaxActions);
  }

  // The caller has checked the sizes.
  void Add(const Input<uint8_t>& frames, const Input<int64_t>& actions, const Input<float>& rewards,
           const Input<uint8_t>& ends, const Input<uint8_t>& final_frames) {
    const size_t bytes = replay_->stack().frame.bytes();
    const uint8_t* final_frame = final_frames.data();
    for (int env = 0; env < replay_->lanes(); ++env) {
      const uint8_t* frame = frames.data() + env * bytes;
      Experience step{{frame, frame + bytes},
                      static_cast<int>(actions.data()[env]),
                      rewards.data()[env],
                      static_cast<EpisodeEnd>(ends.data()[env]),
                      {}};
      if (step.end == EpisodeEnd::kTruncated) {
        step.final_frame.assign(final_frame, final_frame + bytes);
        final_frame += bytes;
      }
      replay_->Append(env, step);
    }
  }

  nb::tuple Sample(int count) {
    if (count < 1 || count > 1 << 16) {
      throw InputError("a batch has 1 to 65536 transitions, not {}", count);
    }
    if (!replay_->HasAnyTransition()) throw InputError("the replay has no whole transition yet");
    Batch batch;
    replay_->Gather(
        SampleUniformly(*replay_, count, Random(stack_.seed, Purpose::kReplaySample, batches_++)),
        batch);
    std::vector<int64_t> actions;
    std::vector<float> rewards;
    std::vector<float> discounts;
    for (const Transition& transition : batch.transitions) {
      actions.push_back(transition.action);
      rewards.push_back(transition.reward);
      discounts.push_back(transition.discount);
    }
    const FrameShape frame = replay_->stack().frame;
    const auto states = [&](const Stacks& stacks) {
      return ArrayOf(stacks.Bytes(frame)).attr("reshape")(count, -1, frame.height, frame.width);
    };
    return nb::make_tuple(states(batch.states), ArrayOf(actions), ArrayOf(rewards),
                          ArrayOf(discounts), states(batch.next_states));
  }

  const Replay& replay() const { return *replay_; }

 private:
  StackOptions stack_;
  std::optional<Replay> replay_;
  int64_t batches_ = 0;
};

}  // namespace

void BindParts(nb::module_& module) {
  module.attr("MAX_ACTIONS") = Spaces::kMaxActions;
  nb::class_<Envs>(module, "Envs")
      .def(nb::init<Settings>())
      .def("actions", [](const Envs& envs) { return envs.spec().actions; })
      .def("states", &Envs::States)
      .def("step", &Envs::Step);

  nb::class_<Memory>(module, "Replay")
      .def(nb::init<const Settings&, int, int, int>())
      .def("add", &Memory::Add)
      .def("sample", &Memory::Sample)
      .def("size", [](const Memory& memory) { return memory.replay().size(); })
      .def("bytes", [](const Memory& memory) { return memory.replay().bytes(); });
}

}  // namespace dqn::python
