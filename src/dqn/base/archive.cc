#include "dqn/base/archive.h"

#include <array>

#include "dqn/base/error.h"

namespace dqn {

void Archive::Require(bool valid, std::string_view field) {
  if (!valid) throw InputError("the saved state is invalid at '{}'", field);
}

Archive::Archive(std::istream& source, uint64_t bytes) : source_(&source) {
  uint64_t offset = source.tellg();
  const uint64_t end = offset + bytes;
  for (std::array<char, 256> key{}; offset < end;) {
    uint64_t size = 0;
    offset += source.getline(key.data(), key.size(), '\0').gcount() + sizeof(size);
    Bytes(&size, sizeof(size));
    Require(offset <= end && size <= end - offset, key.data());
    unread_[key.data()].push_back({offset, size});
    offset += size;
    source.seekg(static_cast<std::streamoff>(offset));
  }
}

bool Archive::Contains(std::string_view name) const {
  return !loading() || unread_.contains(scope_ + std::string(name));
}

uint64_t Archive::Header(std::string_view name, uint64_t bytes) {
  std::string key = scope_ + std::string(name);
  if (!loading()) {
    Bytes(key.data(), key.size() + 1);
    Bytes(&bytes, sizeof(bytes));
    return bytes;
  }
  std::deque<Extent>& extents = unread_[key];
  if (extents.empty()) throw InputError("the saved state lacks the field '{}'", key);
  const Extent extent = extents.front();
  extents.pop_front();
  source_->seekg(static_cast<std::streamoff>(extent.offset));
  return extent.bytes;
}

void Archive::Bytes(void* data, uint64_t bytes) {
  if (!loading()) return sink_({static_cast<const char*>(data), bytes});
  if (!source_->read(static_cast<char*>(data), static_cast<std::streamsize>(bytes))) {
    throw InputError("the saved state ends early");
  }
}

}  // namespace dqn
