#include "dqn/run/run_logs.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "dqn/run/run_status.h"

namespace dqn {
namespace {

constexpr std::array<std::string_view, 3> kTagGroups = {"episode", "training", "evaluation"};

double UnixSeconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Names TagsOf(const std::string& group, const Names& columns) {
  constexpr size_t kMostColumns = 64;  // Beyond that, they count the uses of very many actions.
  Names tags;
  for (const std::string& column : columns) {
    const bool is_action = column.starts_with("action_");
    const bool shown = column != "seconds" && (!is_action || columns.size() <= kMostColumns);
    tags.push_back(shown ? (is_action ? "actions" : group) + '/' + column : "");
  }
  return tags;
}

std::array<std::filesystem::path, 3> GetLogPaths(const RunFolder& directory) {
  return {directory.episodes(), directory.metrics(), directory.evaluations()};
}

Names PrependSeconds(Names columns) {
  columns.insert(columns.begin(), "seconds");
  return columns;
}

size_t FindTableOfTag(std::string_view tag) {
  const auto group = std::ranges::find(kTagGroups, tag.substr(0, tag.find('/')));
  return group == kTagGroups.end() ? ptrdiff_t{RunLogs::kMetrics} : group - kTagGroups.begin();
}

}  // namespace

int64_t RunLogs::Check(const RunFolder& directory, const Tables& tables,
                       const std::function<void(const std::string&)>& on_message) {
  TrainerStepRange trainer_steps{.checkpoint_step = tables[kEpisodes].last_step};
  // A trainer that was killed has logged steps beyond its record.
  const std::optional<RunStatus> record = ReadStatusRecord(directory);
  if (record && record->state != RunStatus::State::kRunning) {
    trainer_steps.max_written_step = record->step;
  }
  const auto paths = GetLogPaths(directory);
  Names messages;  // They describe changes, which happen only if no log is refused.
  for (size_t t = 0; t < tables.size(); ++t) {
    messages.append_range(CsvLog::Check(paths[t], PrependSeconds(tables[t].columns),
                                        tables[t].last_step, trainer_steps));
  }
  std::ranges::for_each(messages, on_message);
  return trainer_steps.max_written_step;
}

RunLogs::RunLogs(const RunFolder& directory, const Tables& tables, double seconds,
                 int64_t max_written_step)
    : start_unix_seconds_(UnixSeconds() - seconds) {
  std::array<int64_t, 3> last_event_steps = {-1, -1, -1};
  events_.emplace(directory.path(), start_unix_seconds_, [&](std::string_view tag, int64_t step) {
    const size_t t = FindTableOfTag(tag);
    if (step > tables[t].last_step) return false;
    last_event_steps[t] = std::max(last_event_steps[t], step);
    return true;
  });

  // The directory may be moved while a long log is read, so each use asks for its path again.
  for (size_t t = 0; t < tables.size(); ++t) {
    const Names columns = PrependSeconds(tables[t].columns);
    files_.emplace_back(GetLogPaths(directory)[t], columns, tables[t].last_step,
                        TrainerStepRange{tables[kEpisodes].last_step, max_written_step});
    tags_.push_back(TagsOf(std::string(kTagGroups[t]), columns));

    // The CSV file supplies the rows that the event file lacks, if that was deleted or cut short.
    ForEachLogRow(GetLogPaths(directory)[t], columns,
                  [&](int64_t step, std::span<const double> values) {
                    if (step <= last_event_steps[t] || step > tables[t].last_step) return;
                    const double row_seconds = std::isfinite(values[0]) ? values[0] : 0;
                    events_->Append(step, start_unix_seconds_ + row_seconds, tags_[t], values);
                  });
  }
  events_->Flush();
}

void RunLogs::Append(Table table, int64_t step, double seconds, std::vector<double> values) {
  values.insert(values.begin(), std::round(seconds * 1000) / 1000);
  files_[table].Append(step, values);
  events_->Append(step, start_unix_seconds_ + seconds, tags_[table], values);
  if (table != kEpisodes) events_->Flush();
}

void RunLogs::Sync() {
  for (CsvLog& file : files_) file.Sync();
  events_->Sync();
}

}  // namespace dqn
