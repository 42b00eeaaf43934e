#include "dqn/sweep/slurm_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <regex>

#include "dqn/base/error.h"

namespace dqn {
namespace {

std::string ToOptionName(std::string key) {
  std::ranges::transform(key, key.begin(),
                         [](unsigned char c) { return c == '_' ? '-' : std::tolower(c); });
  return key;
}

// sbatch splits a directive at white space, interprets quotes and backslashes, and ends it at #.
bool IsDirectiveText(std::string_view text) {
  return !text.empty() && std::ranges::none_of(text, [](unsigned char c) {
    return c <= ' ' || c == 0x7f || std::string_view(R"("'\#)").contains(static_cast<char>(c));
  });
}

void ParseArray(const std::string& value, SlurmOptions& options) {
  const std::regex syntax(R"((?:0-(\d{1,7}))?(?:%([1-9]\d{0,6}))?)");
  std::smatch match;
  if (!std::regex_match(value, match, syntax)) {
    throw InputError(
        R"([slurm] array must be "0-MAX_INDEX", "%MAX_RUNNING" or "0-MAX_INDEX%MAX_RUNNING", not {})",
        Quoted(value));
  }
  if (match[1].matched) options.max_array_size = std::stoi(match[1]) + 1;
  if (match[2].matched) options.max_running_tasks = std::stoi(match[2]);
}

// The names in a list such as "gpu:a100:1,scratch:10G" or "cpu=4,gres/gpu=1".
Names ListResourceNames(const Settings& directives) {
  Names names;
  for (const char* option : {"gres", "tres-per-task"}) {
    if (!directives.contains(option)) continue;
    for (const auto item : std::views::split(directives.at(option), ',')) {
      std::string_view name(item);
      if (name.starts_with("gres/") || name.starts_with("gres:")) name.remove_prefix(5);
      names.emplace_back(name.substr(0, name.find_first_of(":=")));
    }
  }
  return names;
}

}  // namespace

SlurmOptions ParseSlurmOptions(const TomlTable& table) {
  if (!table.tables.empty()) throw InputError("[slurm] takes no tables");
  SlurmOptions options;
  for (const auto& [key, text] : table.values) {
    const std::string name = ToOptionName(key);
    const Names items = table.lists.contains(key) ? table.lists.at(key) : Names{text};
    if (name == "setup") {
      options.setup.append_range(items);
      continue;
    }
    const std::string value = fmt::to_string(fmt::join(items, ","));
    if (!IsDirectiveText(name) || !IsDirectiveText(value)) {
      throw InputError(
          "[slurm] {} cannot be {}: a directive needs a value without spaces, quotes, \\ or #",
          Quoted(key), Quoted(value));
    }
    if (FindName(name, {"job-name", "output", "chdir"})) {
      throw InputError("[slurm] {} is set by dqn", name);
    }
    if (!options.directives.emplace(name, value).second) {
      throw InputError("[slurm] {} is given twice", name);
    }
  }
  if (const auto array = options.directives.extract("array")) ParseArray(array.mapped(), options);
  return options;
}

Settings MergeDirectives(const SlurmOptions& options, const JobResources& resources) {
  const auto is_omitted = [](const auto& directive) { return directive.second == "false"; };
  Settings given = options.directives;
  std::erase_if(given, is_omitted);
  const auto has_option = [&](const Names& names) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return given.contains(name); });
  };
  const auto has_resource = [resource_names = ListResourceNames(given)](const Names& names) {
    return std::ranges::find_first_of(resource_names, names) != resource_names.end();
  };

  Settings merged = options.directives;  // Insertion leaves these alone.
  merged.insert({{"open-mode", "append"}, {"signal", "B:USR1@60"}});
  if (!has_option({"no-requeue"})) merged.emplace("requeue", "true");
  if (!has_option({"cpus-per-gpu"}) && !has_resource({"cpu"})) {
    merged.emplace("cpus-per-task", std::to_string(resources.threads));
  }
  if (!has_option({"mem-per-cpu", "mem-per-gpu"})) {
    constexpr int64_t kMarginMebibytes = 200;  // Slurm kills a job that exceeds its request.
    merged.emplace("mem", fmt::format("{}M", (resources.memory_bytes >> 20) + kMarginMebibytes));
  }
  if (resources.needs_gpu && !has_option({"gpus-per-node", "gpus-per-socket", "gpus-per-task"}) &&
      !has_resource({"gpu", "mps", "shard"})) {
    merged.emplace("gpus", "1");
  }
  // sbatch refuses these without the count that they multiply.
  if (has_option({"gpus-per-task", "tres-per-task"})) merged.emplace("ntasks", "1");
  if (has_option({"gpus-per-socket"})) merged.emplace("sockets-per-node", "1");
  std::erase_if(merged, is_omitted);
  return merged;
}

}  // namespace dqn
