// Settings to and from TOML.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dqn/base/options.h"

namespace dqn {

inline constexpr size_t kMaxSettingsBytes = 1 << 20;

// Any TOML table, with its values as text.
struct TomlTable {
  Settings values;  // A list is here too, as "[a, b]".
  std::map<std::string, Names> lists;
  std::map<std::string, std::vector<TomlTable>> tables;  // One, or an array of them.
};

// `origin` names the text in error messages.
TomlTable ParseTable(std::string_view toml, const std::string& origin);

struct SettingsFile {
  Settings settings;                      // The keys at the top.
  std::map<std::string, Settings> games;  // The [game.NAME] tables.
};

SettingsFile SettingsOf(TomlTable table, const std::string& origin);
SettingsFile ParseSettings(std::string_view toml, const std::string& origin);
SettingsFile ReadSettings(const std::filesystem::path& path);

// Settings files that are built into the program, by name. `kind` is a noun, for messages.
class SettingsShelf {
 public:
  SettingsShelf(std::string kind, std::initializer_list<std::pair<const char*, const char*>> files);

  const Names& names() const { return names_; }

  // These accept any letter case, and throw an InputError for an unknown name.
  const std::string& Name(std::string_view typed) const { return names_[Index(typed)]; }
  std::string_view Text(std::string_view typed) const { return texts_[Index(typed)]; }
  SettingsFile Parse(std::string_view typed) const {
    return ParseSettings(Text(typed), Name(typed));
  }

 private:
  size_t Index(std::string_view typed) const { return RequireName(kind_, typed, names_); }

  std::string kind_;
  Names names_;
  std::vector<std::string_view> texts_;
};

std::string TomlString(const std::string& text);

}  // namespace dqn
