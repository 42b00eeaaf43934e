// The episodes of `dqn eval`, a step at a time, for `dqn watch` and `dqn explain`.
#include "playback.h"

#include "dqn/agent/rollout.h"
#include "dqn/policy/saliency.h"
#include "dqn/run/scoring.h"
#include "support.h"

namespace dqn::python {
namespace {

struct Playback {
  Playback(const Policy& policy, const Settings& flags, nb::object given_sources)
      : sources(std::move(given_sources)),
        catalog(cli::AllEnvs(GymnasiumOf(sources))),
        settings(ResolveEvaluation(&policy, flags, catalog)),
        network(policy, ResolveDevice(settings.device).simd, settings.noisy_evaluation),
        background(policy.input.background),
        env(catalog.make(settings.env)) {
    policy.RequireFit(env->spec());
  }

  void StartEpisode(int index) {
    rollout.emplace(*env, &network, settings.protocol.epsilon, settings.seed, index);
  }

  nb::object Render() const {
    Picture picture = env->Render();
    if (picture.rgb.empty()) return nb::none();
    return ArrayOf(std::move(picture.rgb)).attr("reshape")(picture.height, picture.width, 3);
  }

  std::span<const uint8_t> state() const { return rollout.value().state(); }

  nb::object sources;
  EnvCatalog catalog;
  EvalSettings settings;
  QFunction network;
  std::vector<uint8_t> background;
  std::unique_ptr<Environment> env;
  std::optional<Rollout> rollout;  // Empty until StartEpisode.
};

}  // namespace

void BindPlayback(nb::module_& module) {
  nb::class_<Playback>(module, "Playback")
      .def(nb::init<const Policy&, const Settings&, nb::object>())
      .def("start_episode", &Playback::StartEpisode)
      .def("step", [](Playback& self) { return self.rollout.value().Step(); })
      .def("render", &Playback::Render)
      .def("state", [](const Playback& self) { return CopyOf(self.state()); })
      .def("q_values", [](Playback& self) { return ArrayOf(self.network.QValues(self.state())); })
      .def("saliency",
           [](Playback& self) {
             return ArrayOf(Saliency(self.network, self.state(), self.background))
                 .attr("reshape")(kSaliencySide, kSaliencySide);
           })
      .def_prop_ro("over",
                   [](const Playback& self) { return self.rollout.value().outcome().game_over(); })
      .def_prop_ro("score", [](const Playback& self) { return self.rollout.value().score(); })
      .def_prop_ro("episode_count",
                   [](const Playback& self) { return self.settings.protocol.episodes; })
      .def_prop_ro("env_name", [](const Playback& self) { return self.env->spec().name; })
      .def_prop_ro("frames_per_step",
                   [](const Playback& self) { return self.env->spec().frames_per_step; })
      .def_prop_ro("is_atari",
                   [](const Playback& self) { return !self.env->spec().checksum.empty(); });
}

}  // namespace dqn::python
