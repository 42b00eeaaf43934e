#include "dqn/sweep/slurm.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <regex>
#include <set>

#include "dqn/base/error.h"
#include "dqn/base/hash.h"
#include "dqn/base/process.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;

constexpr char kScript[] = R"bash(#!/bin/bash
{directives}
# Slurm sends USR1 ahead of the time limit, and TERM to pre-empt, requeue or cancel a job.
out_of_time= child=
job=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID

# A job that the user cancelled no longer counts as running, and has no time of pre-emption.
should_requeue() {{
  unset "${{!SQUEUE_@}}"
  [ -n "$out_of_time" ] ||
    [[ $(squeue --all --noheader --states=all --jobs="$job" --Format=State,PreemptTime) =~ RUNNING|PREEMPTED|[0-9] ]]
}}
exit_job() {{
  trap '' TERM
  if [ "$1" -ge 75 ] && [ -n "$out_of_time$terminated" ] && should_requeue; then
    scontrol requeue "$job"
  fi
  exit "$1"
}}
terminated=
trap 'out_of_time=1; [ -n "$child" ] && kill -USR1 "$child"' USR1
trap 'terminated=1; if [ -n "$child" ]; then kill -TERM "$child"; else exit_job 75; fi' TERM
{setup}
set +e
runs=({runs})
logs=({logs})
{command} "${{runs[SLURM_ARRAY_TASK_ID]}}" \
  --threads "${{SLURM_CPUS_PER_TASK:-${{SLURM_CPUS_ON_NODE:-1}}}}" \
  >>"${{logs[SLURM_ARRAY_TASK_ID]}}" 2>&1 &
child=$!
[ -n "$out_of_time" ] && kill -USR1 "$child"
while kill -0 "$child" 2>/dev/null; do wait "$child"; done
wait "$child"
status=$?
[ "$status" = 75 ] && terminated=1
exit_job "$status"
)bash";

std::string GetJobName(const SweepDirectory& directory) {
  return "dqn-" +
         HashText(Hash(fs::weakly_canonical(directory.path() / "jobs").string())).substr(0, 10);
}

std::string MakeScript(const SweepDirectory& directory, std::span<const SweepRun* const> runs,
                       const Names& self, Costs& costs) {
  const SlurmOptions& options = directory.sweep().slurm;
  JobResources resources;
  Names indices;
  Names logs;
  for (const SweepRun* run : runs) {
    resources.memory_bytes = std::max(resources.memory_bytes, costs.EstimateHostBytes(*run));
    resources.threads = std::max(resources.threads, run->config.device.threads);
    resources.needs_gpu |= costs.EstimateGpuBytes(*run) > 0;
    indices.push_back(std::to_string(run->index));
    logs.push_back(ShellQuoted(directory.GetLogPath(*run).string()));
  }
  Settings directives = MergeDirectives(options, resources);
  directives["job-name"] = GetJobName(directory);
  directives["array"] = fmt::format("0-{}", runs.size() - 1);
  if (options.max_running_tasks > 0) {
    directives["array"] += fmt::format("%{}", options.max_running_tasks);
  }
  std::string lines;
  for (const auto& [name, value] : directives) {
    lines += fmt::format("#SBATCH --{}{}\n", name, value == "true" ? "" : '=' + value);
  }
  Names command = self;
  command.append_range(directory.GetRunArguments());
  std::ranges::transform(command, command.begin(), ShellQuoted);
  return fmt::format(kScript, fmt::arg("directives", lines),
                     fmt::arg("setup", fmt::to_string(fmt::join(options.setup, "\n"))),
                     fmt::arg("runs", fmt::to_string(fmt::join(indices, " "))),
                     fmt::arg("logs", fmt::to_string(fmt::join(logs, "\n      "))),
                     fmt::arg("command", fmt::to_string(fmt::join(command, " "))));
}

// In sbatch's file names, % starts a pattern.
std::string MakeOutputPattern(const fs::path& jobs_directory) {
  std::string pattern;
  for (const char c : jobs_directory.string()) pattern.append(c == '%' ? 2 : 1, c);
  return pattern + "/slurm-%A_%a.out";
}

// Slurm's commands take options from these variables, which beat a script's directives.
CommandResult RunSlurmCommand(const Names& command) {
  EnvironmentVariables variables = GetEnvironmentVariables();
  std::erase_if(variables, [](const auto& variable) {
    const std::string& name = variable.first;
    return name.starts_with("SQUEUE_") || name == "SBATCH_JOB_NAME" || name == "SBATCH_ARRAY_INX" ||
           name == "SLURM_CPUS_PER_TASK";
  });
  return RunCommand(command, variables);
}

std::string TrimNewlines(std::string text) { return text.erase(text.find_last_not_of('\n') + 1); }

// `submissions` is what sbatch has printed for this sweep.
bool HasQueuedJobs(const SweepDirectory& directory, const std::string& submissions) {
  std::set<std::string> clusters = {""};  // The default one.
  const std::regex cluster_suffix(R"((?: on cluster |\d;)(\S+))");
  for (std::sregex_iterator match(submissions.begin(), submissions.end(), cluster_suffix), end;
       match != end; ++match) {
    clusters.insert((*match)[1]);
  }
  // The jobs may have been submitted from another cluster's login node. Slurm can list all clusters
  // only if it has an accounting database, so this one query may fail.
  clusters.insert("all");
  return std::ranges::any_of(clusters, [&](const std::string& cluster) {
    Names command = {"squeue", "--all", "--noheader", "--format=%i",
                     "--name=" + GetJobName(directory)};
    if (!cluster.empty()) command.push_back("--clusters=" + cluster);
    const CommandResult result = RunSlurmCommand(command);
    if (result.exit_status != 0 && cluster != "all") {
      throw Error("squeue failed, so nothing was submitted: {}",
                  TrimNewlines(result.standard_error));
    }
    // Other lines are headings, such as "CLUSTER: name".
    return std::regex_search(result.standard_output, std::regex(R"((^|\n) *\d)"));
  });
}

}  // namespace

Names MakeSlurmScripts(const SweepDirectory& directory, std::span<const SweepRun> runs,
                       std::span<const RunSummary> summaries, const Names& self, Costs& costs) {
  std::vector<const SweepRun*> unfinished;
  for (const SweepRun& run : runs) {
    const RunSummary& summary = summaries[run.index];
    if (summary.NeedsExecution() && summary.state != RunSummary::State::kRunning) {
      unfinished.push_back(&run);
    }
  }
  Names scripts;
  for (const auto array : std::views::chunk(unfinished, directory.sweep().slurm.max_array_size)) {
    scripts.push_back(MakeScript(directory, array, self, costs));
  }
  return scripts;
}

std::string SubmitToSlurm(const SweepDirectory& directory, std::span<const SweepRun> runs,
                          const Names& scripts) {
  const SlurmOptions& options = directory.sweep().slurm;
  const fs::path jobs_directory = directory.path() / "jobs";
  const fs::path submissions_path = jobs_directory / "submitted.txt";
  const FileLock lock = directory.AcquireLock();
  if (fs::exists(submissions_path) &&
      HasQueuedJobs(directory, ReadFile(submissions_path, 1 << 26))) {
    return "Some of this sweep's jobs are still in Slurm's queue, so nothing was submitted.";
  }
  directory.WriteManifest(runs);
  if (scripts.empty()) return "Nothing is left to submit.";

  std::string output;
  std::string dependency;
  for (size_t i = 0; i < scripts.size(); ++i) {
    const fs::path script_path = jobs_directory / (HashText(Hash(scripts[i])) + ".sh");
    WriteFile(script_path, scripts[i]);
    Names command = {"sbatch", "--output=" + MakeOutputPattern(jobs_directory)};
    if (!dependency.empty()) command.push_back("--dependency=" + dependency);
    command.push_back(script_path.string());
    const CommandResult result = RunSlurmCommand(command);
    output += result.standard_error + result.standard_output;
    if (result.exit_status != 0) {
      throw Error(
          "sbatch failed for job array {} of {}: {}{}", i + 1, scripts.size(), TrimNewlines(output),
          output.contains("job array specification")
              ? R"(. Set array = "0-MAX_INDEX" in [slurm], below the cluster's MaxArraySize)"
              : "");
    }
    OutputFile(submissions_path, OutputFile::Mode::kAppend).Write(result.standard_output);
    // Slurm throttles each array by itself, so each waits for the one before.
    std::smatch job_id;
    if (options.max_running_tasks > 0 &&
        std::regex_search(result.standard_output, job_id, std::regex(R"((?:^|batch job )(\d+))"))) {
      dependency = "afterany:" + job_id.str(1);
      if (options.directives.contains("dependency")) {
        dependency += ',' + options.directives.at("dependency");
      }
    }
  }
  return TrimNewlines(output);
}

}  // namespace dqn
