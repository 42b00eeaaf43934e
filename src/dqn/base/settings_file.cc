#include "dqn/base/settings_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "dqn/base/error.h"
#include "dqn/base/file.h"

namespace dqn {
namespace {

constexpr size_t kMaxKeyParts = 8;

// Returns the offset after the string or comment that begins at `begin`.
size_t SkipStringOrComment(std::string_view text, size_t begin) {
  const char opener = text[begin];
  if (opener == '#') return std::min(text.find('\n', begin), text.size());
  const size_t quote_count = text.substr(begin, 3) == std::string(3, opener) ? 3 : 1;
  const std::string_view delimiter = text.substr(begin, quote_count);
  for (size_t i = begin + quote_count; i < text.size(); ++i) {
    if (opener == '"' && text[i] == '\\') {
      ++i;
    } else if (text.substr(i).starts_with(delimiter)) {
      // A multi-line string may end in quotes of its own.
      return quote_count == 1 ? i + 1 : std::min(text.find_first_not_of(opener, i), text.size());
    }
  }
  return text.size();
}

// toml++ recurses once for each part of a dotted key, and limits only the nesting of values. A
// value has at most one dot outside strings, so a longer run of dots is a key.
void CheckKeyDepth(std::string_view text, const std::string& origin) {
  size_t part_count = 1;
  for (size_t i = 0; i < text.size();) {
    const char character = text[i];
    if (character == '.' && ++part_count > kMaxKeyParts) {
      throw InputError("{}, line {}: a dotted key has more than {} parts", origin,
                       std::ranges::count(text.substr(0, i), '\n') + 1, kMaxKeyParts);
    }
    if (std::string_view("\n=,").contains(character)) part_count = 1;
    i = std::string_view("#\"'").contains(character) ? SkipStringOrComment(text, i) : i + 1;
  }
}

std::string ToText(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  if (const auto* array = node.as_array()) {
    Names items;
    for (const toml::node& item : *array) items.push_back(ToText(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  return (std::ostringstream() << toml::node_view(node)).str();
}

TomlTable ToTable(const toml::table& table) {
  TomlTable result;
  for (const auto& [typed, node] : table) {
    const std::string key(typed.str());
    if (const toml::table* inner = node.as_table()) {
      result.tables[key].push_back(ToTable(*inner));
    } else if (node.is_array_of_tables()) {
      for (const toml::node& item : *node.as_array()) {
        result.tables[key].push_back(ToTable(*item.as_table()));
      }
    } else {
      result.values[key] = ToText(node);
      if (!node.is_array()) continue;
      Names& list = result.lists[key];
      for (const toml::node& item : *node.as_array()) list.push_back(ToText(item));
    }
  }
  return result;
}

Settings OnlyValues(const TomlTable& table, const std::string& origin) {
  if (table.tables.empty()) return table.values;
  throw InputError("{}: unknown table {}; options go at the top of the file, or in [game.NAME]",
                   origin, Quoted(table.tables.begin()->first));
}

// The first two causes are invisible in an editor.
const char* SuggestRemedy(std::string_view line) {
  if (line.contains('\r')) return "Its lines end in CR alone; save it with LF or CRLF.";
  if (line.contains("\u00a0")) return "The line has a non-breaking space; type a plain one.";
  return R"(In TOML, names and counts with a suffix go in quotes, as in "adam" or "10M".)";
}

toml::table ParseToml(std::string_view text, const std::string& origin) {
  if (text.contains('\0')) {
    throw InputError("{} is not UTF-8 text; if it is UTF-16, save it as UTF-8", origin);
  }
  CheckKeyDepth(text, origin);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    std::istringstream lines{std::string(text)};
    std::string line;
    for (size_t i = 0; i < error.source().begin.line; ++i) std::getline(lines, line);
    if (line.ends_with('\r')) line.pop_back();
    throw InputError("{}, line {}: cannot read {}: {}. {}", origin, error.source().begin.line,
                     Quoted(line), error.description(), SuggestRemedy(line));
  }
}

}  // namespace

TomlTable ParseTable(std::string_view toml, const std::string& origin) {
  return ToTable(ParseToml(toml, origin));
}

SettingsFile SettingsOf(TomlTable table, const std::string& origin) {
  SettingsFile file;
  if (const auto games = table.tables.extract("game")) {
    for (const TomlTable& by_name : games.mapped()) {
      if (!by_name.values.empty()) throw InputError("{}: [game] needs a name: [game.pong]", origin);
      for (const auto& [game, options] : by_name.tables) {
        file.games[game] = OnlyValues(options[0], origin);
      }
    }
  }
  file.settings = OnlyValues(table, origin);
  return file;
}

SettingsFile ParseSettings(std::string_view toml, const std::string& origin) {
  return SettingsOf(ParseTable(toml, origin), origin);
}

SettingsFile ReadSettings(const std::filesystem::path& path) {
  return ParseSettings(ReadFile(path, kMaxSettingsBytes), path.string());
}

SettingsShelf::SettingsShelf(std::string kind,
                             std::initializer_list<std::pair<const char*, const char*>> files)
    : kind_(std::move(kind)) {
  for (const auto& [name, text] : files) {
    names_.emplace_back(name);
    texts_.emplace_back(text);
  }
}

std::string TomlString(const std::string& text) {
  const toml::value<std::string> value(text);
  std::ostringstream quoted;
  quoted << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return quoted.str();
}

}  // namespace dqn
