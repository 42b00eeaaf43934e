#include "dqn/sweep/local_runner.h"

#include <algorithm>
#include <list>
#include <thread>

#include "dqn/base/error.h"
#include "dqn/base/process.h"
#include "dqn/base/system.h"
#include "dqn/sweep/gpu_scheduler.h"

namespace dqn {
namespace {

struct Resources {
  int cores = 0;
  int64_t memory_bytes = 0;
  int64_t gpu_bytes = 0;
  size_t gpu_index = 0;
};

class LocalRunner {
 public:
  LocalRunner(const SweepDirectory& directory, std::span<const SweepRun> runs,
              std::span<RunSummary> summaries, const Names& self, int cores, Costs& costs,
              const RunHooks& hooks)
      : directory_(directory),
        runs_(runs),
        summaries_(summaries),
        self_(self),
        hooks_(hooks),
        costs_(costs),
        free_{cores, AvailableMemoryBytes()} {
    for (const SweepRun& run : runs) {
      if (!summaries[run.index].NeedsExecution()) continue;
      waiting_.push_back(run.index);
      if (run.config.device.device == "cuda" && !gpus_) gpus_.emplace();
    }
  }

  void Run() {
    while (!(waiting_.empty() && running_.empty() && external_.empty()) && !hooks_.should_stop()) {
      if (!waiting_.empty() && TryToStart(runs_[waiting_.front()])) {
        waiting_.pop_front();
      } else if (std::erase_if(running_, [&](Job& job) { return Reap(job, false); }) == 0) {
        PollExternalRuns();
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    }
    for (const Job& job : running_) job.process.AskToStop();  // So that they save side by side.
    for (Job& job : running_) Reap(job, true);
  }

 private:
  struct Job {
    Job(size_t index, const Resources& reserved, const Names& command,
        const std::filesystem::path& log_path, const EnvironmentVariables& variables)
        : run_index(index), resources(reserved), process(command, log_path, log_path, variables) {}

    size_t run_index;
    Resources resources;
    Process process;
  };

  // One thread for each run is the most efficient. Cores that would stay idle are shared out.
  Resources ChooseResources(const SweepRun& run) {
    Resources resources{run.config.device.threads};
    if (resources.cores == 0) {
      resources.cores = std::max(1, free_.cores / static_cast<int>(waiting_.size()));
    }
    try {
      resources.memory_bytes = costs_.EstimateHostBytes(run);
      resources.gpu_bytes = costs_.EstimateGpuBytes(run);
    } catch (const Error&) {
      return resources;  // The run will meet the same fault, and record it.
    }
    return resources;
  }

  bool TryToStart(const SweepRun& run) {
    if (free_.cores <= 0) return false;
    if (directory_.IsRunning(run)) {
      external_.push_back(run.index);
      hooks_.on_message(
          fmt::format("{:<9} {}, in another process", "running", run.GetName().string()));
      return true;
    }
    Resources resources = ChooseResources(run);
    const bool must_fit = !running_.empty();  // Otherwise the run reports what it lacks.
    if (must_fit &&
        (resources.cores > free_.cores || resources.memory_bytes > free_.memory_bytes)) {
      return false;
    }
    EnvironmentVariables variables = GetEnvironmentVariables();
    if (gpus_ && resources.gpu_bytes > 0) {
      resources.gpu_index = gpus_->FindGpuWithMostMemory();
      if (must_fit && resources.gpu_bytes > gpus_->GetAvailableBytes(resources.gpu_index)) {
        return false;
      }
      gpus_->Reserve(resources.gpu_index, resources.gpu_bytes);
      variables["CUDA_VISIBLE_DEVICES"] = gpus_->GetName(resources.gpu_index);
    }
    free_.cores -= resources.cores;
    free_.memory_bytes -= resources.memory_bytes;

    Names command = self_;
    command.append_range(directory_.GetRunArguments());
    command.insert(command.end(),
                   {std::to_string(run.index), "--threads", std::to_string(resources.cores)});
    running_.emplace_back(run.index, resources, command, directory_.GetLogPath(run), variables);
    hooks_.on_message(fmt::format("{:<9} {}", "started", run.GetName().string()));
    return true;
  }

  bool Reap(Job& job, bool wait) {
    const std::optional<int> status = job.process.Poll(wait);
    if (!status) return false;
    const Resources& resources = job.resources;
    free_.cores += resources.cores;
    free_.memory_bytes += resources.memory_bytes;
    if (gpus_ && resources.gpu_bytes > 0) gpus_->Release(resources.gpu_index, resources.gpu_bytes);
    const SweepRun& run = runs_[job.run_index];
    if (*status != 0 && *status != kStoppedAndSaved && !hooks_.should_stop()) {
      if (*status == kBadInput && directory_.IsRunning(run)) {  // It lost the race for the lock.
        external_.push_back(run.index);
        return true;
      }
      directory_.RecordFailure(run, fmt::format("it ended with status {}; see {}", *status,
                                                directory_.GetLogPath(run).string()));
    }
    UpdateSummary(run);
    return true;
  }

  // Checks one run for each call, so that a poll's cost does not grow with their number.
  void PollExternalRuns() {
    if (external_.empty()) return;
    const SweepRun& run = runs_[external_.front()];
    external_.pop_front();
    if (directory_.IsRunning(run)) return external_.push_back(run.index);
    UpdateSummary(run);
    if (summaries_[run.index].NeedsExecution()) waiting_.push_front(run.index);
  }

  void UpdateSummary(const SweepRun& run) {
    summaries_[run.index] = directory_.Summarize(run);
    hooks_.on_message(FormatSummary(summaries_[run.index]));
  }

  const SweepDirectory& directory_;
  std::span<const SweepRun> runs_;
  std::span<RunSummary> summaries_;
  const Names& self_;
  const RunHooks& hooks_;
  Costs& costs_;
  Resources free_;
  std::optional<GpuScheduler> gpus_;
  std::list<size_t> waiting_;
  std::list<size_t> external_;  // Other processes are executing these.
  std::list<Job> running_;
};

}  // namespace

void RunLocally(const SweepDirectory& directory, std::span<const SweepRun> runs,
                std::span<RunSummary> summaries, const Names& self, int cores, Costs& costs,
                const RunHooks& hooks) {
  LocalRunner runner(directory, runs, summaries, self, cores, costs, hooks);  // May refuse.
  const FileLock lock = directory.AcquireLock();
  directory.WriteManifest(runs);
  runner.Run();
}

}  // namespace dqn
