// Matching the names that users type against the valid ones.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dqn {

using Names = std::vector<std::string>;

// Lower case, without spaces, hyphens and underscores: "MsPacman" and "ms_pacman" are one name.
std::string FoldName(std::string_view name);

std::optional<size_t> FindName(std::string_view name, const Names& valid);

// The index of `name`, or an InputError that lists the nearest valid names. `kind` is a noun.
size_t RequireName(std::string_view kind, std::string_view name, const Names& valid);

// User text as it may appear in a message: quoted, shortened, and without control characters.
std::string Quoted(std::string_view text);

// Letters, digits, '-' and '_' stay, and any other byte becomes %XX. So different texts give
// different names, and none means anything to a file system or a shell.
std::string FileName(std::string_view text);

// With one decimal, or with three significant digits if that shows more.
std::string FormatScore(double score);

// Returns a file's format version. Throws an InputError unless it is from `oldest` to `newest`.
int RequireVersion(std::string_view subject, std::string_view version, int oldest, int newest);

}  // namespace dqn
