// Training, scoring and the command. All of them run without the GIL.
#include <atomic>
#include <thread>

#include "dqn/base/error.h"
#include "dqn/base/stop_signals.h"
#include "dqn/cli/progress_display.h"
#include "dqn/run/migration.h"
#include "dqn/run/scoring.h"
#include "dqn/run/train.h"
#include "support.h"

namespace dqn::python {
namespace {

using Path = std::filesystem::path;

// Stops a job when a signal comes, or when its dqn._job.Job says so. The signal is caught here, so
// that it cannot surface in the middle of an environment's step; the Job raises it again
// afterwards.
class Stopper {
 public:
  explicit Stopper(nb::handle job) : job_(job) {
    if (nb::cast<bool>(job.attr("on_main_thread"))) signals_.emplace();
  }

  // Call with the GIL, when the job has ended.
  void HandOverSignal() { job_.attr("signal") = signals_ ? StopSignals::received() : 0; }

  void Ask() {
    InPython([&] {
      // Python's own handlers run here too, for signals that we do not catch.
      if (PyErr_CheckSignals() != 0) {
        const nb::python_error error;
        job_.attr("interrupt")(error.value());
      }
      if (!nb::cast<bool>(job_.attr("goes_on")())) stop_ = true;
    });
  }

  bool ShouldStop() {
    if (std::this_thread::get_id() == thread_ && since_asked_.seconds() > 0.05) {
      since_asked_ = {};
      Ask();
    }
    return stop_ || (signals_ && StopSignals::received() != 0);
  }

 private:
  nb::handle job_;
  std::optional<StopSignals> signals_;
  std::thread::id thread_ = std::this_thread::get_id();
  Stopwatch since_asked_;
  std::atomic<bool> stop_ = false;
};

template <class Work>
auto RunJob(nb::handle job, const Work& work) {
  Stopper stopper(job);
  const nb::object sources = job.attr("sources");
  const EnvCatalog catalog = cli::AllEnvs(GymnasiumOf(sources));
  auto result = [&] {
    const nb::gil_scoped_release release;
    return work(catalog, stopper);
  }();
  stopper.HandOverSignal();
  return result;
}

LossOutput CallLoss(nb::handle job, const LossInput& input) {
  const Batch& batch = input.batch;
  const FrameShape frame = input.network.stack.frame;
  std::vector<float> columns;
  for (const Transition& t : batch.transitions) {
    columns.insert(columns.end(), {static_cast<float>(t.action), t.reward, t.discount, t.weight});
  }
  return InPython([&] {
    const nb::object atoms = nb::cpp_function([&](bool next, bool target) {
      std::vector<float> values;
      {
        const nb::gil_scoped_release
            release;  // The pool may hand this thread a task that needs it.
        values = input.atoms(next, target);
      }
      return ArrayOf(std::move(values));
    });
    const nb::object states = nb::cpp_function(
        [&](bool next) { return ArrayOf((next ? batch.next_states : batch.states).Bytes(frame)); });
    const auto [gradient, losses] = nb::cast<std::pair<Input<float>, Input<float>>>(job.attr(
        "loss")(ArrayOf(std::move(columns)), input.network.head.actions, frame, atoms, states));
    return LossOutput{{gradient.data(), gradient.data() + gradient.size()},
                      {losses.data(), losses.data() + losses.size()}};
  });
}

CustomRules RulesOf(nb::handle job, const Settings& flags) {
  CustomRules rules;
  if (flags.contains("custom_loss")) {
    rules.loss = [job](const LossInput& input) { return CallLoss(job, input); };
  }
  if (flags.contains("custom_exploration")) {
    rules.explore = [job](const ExplorationInput& input) {
      return InPython([&] {
        return nb::cast<std::vector<int>>(job.attr("explore")(CopyOf(input.q), CopyOf(input.masks),
                                                              input.envs, input.step, input.epsilon,
                                                              input.seed));
      });
    };
  }
  return rules;
}

std::string TrainJob(const Settings& flags, const std::optional<Path>& config, const Path& out,
                     bool new_folder, nb::handle job) {
  for (const auto& [name, value] : flags) RefuseRetiredOption(name);
  const auto style = static_cast<cli::ProgressDisplay::Style>(nb::cast<int>(job.attr("style")));
  return RunJob(job, [&](const EnvCatalog& catalog, Stopper& stopper) {
    cli::ProgressDisplay display(style, [&](const std::string& text) {
      const nb::gil_scoped_acquire gil;  // This also runs in a destructor, so it must not throw.
      if (!nb::steal(PyObject_CallMethod(job.ptr(), "write", "y", text.c_str()))) PyErr_Clear();
    });
    RunHooks hooks = display.Hooks([&] { return stopper.ShouldStop(); });
    hooks.rules = RulesOf(job, flags);
    hooks.on_metrics = [&](const Metrics& metrics) {
      InPython([&] { job.attr("report")(metrics); });
      stopper.Ask();
    };
    const TrainResult result =
        Train({.settings = {config ? ReadConfig(*config) : SettingsFile(), flags},
               .out = out,
               .new_folder = new_folder,
               .new_folder_if_unseeded = true},
              catalog, hooks);
    display.Say(cli::ProgressDisplay::Summary(result.progress));
    return result.ToJson();
  });
}

std::optional<std::string> EvaluateJob(const Policy* policy, const Settings& flags,
                                       nb::handle job) {
  return RunJob(job,
                [&](const EnvCatalog& catalog, Stopper& stopper) -> std::optional<std::string> {
                  const auto score =
                      ScorePolicy(policy, flags, catalog, [&] { return stopper.ShouldStop(); });
                  if (!score) return std::nullopt;
                  return score->ToJson();
                });
}

bool StoreScoreJob(const Path& run, const std::string& which, nb::handle job) {
  return RunJob(job, [&](const EnvCatalog& catalog, Stopper& stopper) {
    return StoreScore(RunFolder::Existing(run), which, {}, catalog,
                      [&] { return stopper.ShouldStop(); });
  });
}

int MainJob(const std::vector<nb::bytes>& words, const Names& self, nb::handle sources,
            nb::handle draw) {
  Names args;
  for (const nb::bytes& word : words) args.emplace_back(word.c_str(), word.size());
  const nb::gil_scoped_release release;
  return cli::Main(args, {self, GymnasiumOf(sources),
                          [&](const auto&... parsed) { InPython([&] { draw(parsed...); }); },
                          /*runs_user_code=*/true});
}

}  // namespace

void BindRuns(nb::module_& module) {
  using nb::arg;
  module.def("train", TrainJob, arg(), arg().none(), arg(), arg(), arg());
  module.def("evaluate", EvaluateJob, arg().none(), arg(), arg());
  module.def("store_score", StoreScoreJob);
  module.def(
      "stored_score",
      [](const Path& run, const std::string& which) {
        return StoredScore(RunFolder::Existing(run), which);
      },
      nb::call_guard<nb::gil_scoped_release>());
  module.def("main", MainJob);
  module.def("baselines",
             [](const std::string& protocol) { return FindProtocol(protocol).Baselines(); });
}

}  // namespace dqn::python
