#include "dqn/run/checkpoint.h"

#include <algorithm>
#include <fstream>
#include <optional>

#include "dqn/base/error.h"
#include "dqn/base/file.h"
#include "dqn/base/hash.h"
#include "dqn/base/names.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;

constexpr char kVersionField[] = "dqn_checkpoint_version";

// The size of the file before its checksum, if that is right.
std::optional<uint64_t> VerifiedBytes(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  uint64_t stored = 0;
  if (error || size < sizeof(stored)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  Hasher hasher;
  std::string block;
  for (uint64_t left = size - sizeof(stored); left > 0 && file; left -= block.size()) {
    block.resize(std::min<uint64_t>(left, 1 << 18));
    file.read(block.data(), std::ssize(block));
    hasher.Add(block);
  }
  file.read(reinterpret_cast<char*>(&stored), sizeof(stored));
  if (!file || stored != hasher.value()) return std::nullopt;
  return size - sizeof(stored);
}

void VersionedState(Archive& archive, const Checkpoints::State& state) {
  uint64_t version = Archive::kVersion;
  archive(kVersionField, version);
  archive.set_version(
      RequireVersion("it", std::to_string(version), Archive::kOldestVersion, Archive::kVersion));
  state(archive);
}

}  // namespace

void Checkpoints::Save(const State& state) {
  AtomicFile file(directory_.checkpoint());
  Hasher hasher;
  Archive archive([&](std::string_view bytes) {
    hasher.Add(bytes);
    file.Write(bytes);
  });
  VersionedState(archive, state);
  const uint64_t checksum = hasher.value();
  file.Write({reinterpret_cast<const char*>(&checksum), sizeof(checksum)});
  file.Commit(latest_is_damaged_ ? fs::path() : directory_.previous_checkpoint());
  latest_is_damaged_ = false;
}

void Checkpoints::Load(const State& state, const Warn& warn) {
  const fs::path latest = directory_.checkpoint();
  const fs::path previous = directory_.previous_checkpoint();
  std::optional<uint64_t> bytes = VerifiedBytes(latest);
  latest_is_damaged_ = !bytes;
  if (latest_is_damaged_) {
    const std::string fault = fmt::format("the checkpoint {} is {}", latest.string(),
                                          fs::exists(latest) ? "damaged" : "missing");
    bytes = VerifiedBytes(previous);
    if (!bytes) throw InputError("{}, and there is no whole one before it", fault);
    warn(fmt::format("Warning: {}; going back to {}.", fault, previous.filename().string()));
  }
  const fs::path& path = latest_is_damaged_ ? previous : latest;
  std::ifstream file(path, std::ios::binary);
  try {
    Archive archive(file, *bytes);
    VersionedState(archive, state);
  } catch (const InputError& error) {
    throw InputError("cannot resume from {}: {}", path.string(), error.what());
  }
}

}  // namespace dqn
