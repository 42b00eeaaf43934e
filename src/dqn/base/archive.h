// Saving and loading state. A class lists its fields once, in `void State(Archive&)`, and that one
// function does both. Fields are found by key, so one can be added, moved or dropped without
// invalidating stored states. docs/formats.md gives the layout.
#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <istream>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace dqn {

static_assert(std::endian::native == std::endian::little, "stored files are little-endian");

// Padding bytes would make equal states give different files.
template <class T>
concept Storable = std::is_floating_point_v<T> ||
                   (std::has_unique_object_representations_v<T> && !std::is_same_v<T, bool>);

class Archive {
 public:
  using Sink = std::function<void(std::string_view bytes)>;

  static constexpr int kVersion = 4;
  static constexpr int kOldestVersion = 3;  // Its keys have no scopes.

  // Saves to `sink`.
  explicit Archive(Sink sink) : sink_(std::move(sink)) {}
  // Loads from the next `bytes` of `source`. What does not fit throws an InputError.
  Archive(std::istream& source, uint64_t bytes);

  bool loading() const { return source_ != nullptr; }
  int version() const { return version_; }
  void set_version(int version) { version_ = version; }

  // For a field that older states lack, and that then keeps its initial value. True when saving.
  bool Contains(std::string_view name) const;

  // Calls object.State, and prefixes the keys of its fields with "`name`/".
  template <class Stateful, class... Arguments>
  void Scope(std::string_view name, Stateful& object, const Arguments&... arguments) {
    const size_t outer_length = scope_.size();
    if (version_ > kOldestVersion) scope_.append(name).push_back('/');
    object.State(*this, arguments...);
    scope_.resize(outer_length);
  }

  template <Storable T>
  void operator()(std::string_view name, T& value) {
    Fixed(name, std::span(&value, 1));
  }

  // An array whose length is part of the state.
  template <Storable T>
  void operator()(std::string_view name, std::vector<T>& values) {
    Resizable(name, values);
  }
  void operator()(std::string_view name, std::string& text) { Resizable(name, text); }

  // An array whose length the object already knows.
  template <Storable T>
  void Fixed(std::string_view name, std::span<T> values) {
    Require(Header(name, values.size_bytes()) == values.size_bytes(), name);
    Bytes(values.data(), values.size_bytes());
  }

  // For what a class knows about its own fields: rejects a state that it cannot have been in.
  static void Require(bool valid, std::string_view field);

 private:
  template <class Container>
  void Resizable(std::string_view name, Container& values) {
    constexpr size_t kItemBytes = sizeof(typename Container::value_type);
    const uint64_t bytes = Header(name, values.size() * kItemBytes);
    Require(bytes % kItemBytes == 0, name);
    values.resize(bytes / kItemBytes);
    Bytes(values.data(), bytes);
  }

  struct Extent {
    uint64_t offset;
    uint64_t bytes;
  };

  // Returns the field's size in bytes. When loading, `source_` is then at its data.
  uint64_t Header(std::string_view name, uint64_t bytes);
  void Bytes(void* data, uint64_t bytes);

  Sink sink_;
  std::istream* source_ = nullptr;
  int version_ = kVersion;
  std::string scope_;
  std::map<std::string, std::deque<Extent>> unread_;  // A repeated key is a list, read in order.
};

}  // namespace dqn
