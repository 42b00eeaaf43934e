// Files whose writes are checked, and survive a crash whole or not at all. POSIX.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace dqn {

// Throws an InputError if the file is missing, unreadable or longer than `max_bytes`.
std::string ReadFile(const std::filesystem::path& path, size_t max_bytes);

// Opens /dev/null in place of each closed standard descriptor. A file that is opened later could
// otherwise get that number, and receive whatever is printed.
void ReserveStandardDescriptors();

// An open directory, which stays the same one if it is renamed or moved.
class Directory {
 public:
  explicit Directory(std::filesystem::path path);

  // The path that it was opened by while that still leads to it, and otherwise its new one.
  std::filesystem::path GetCurrentPath() const;
  int descriptor() const { return *descriptor_; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<const int> descriptor_;
};

// Every failure, a full disk included, throws an Error that names the file.
class OutputFile {
 public:
  enum class Mode { kTruncate, kAppend };

  OutputFile(const std::filesystem::path& path, Mode mode)
      : OutputFile(Directory(path.parent_path()), path, mode) {}
  // `parent` stands for all of `path` but its file name.
  OutputFile(const Directory& parent, std::filesystem::path path, Mode mode);

  void Write(std::string_view bytes);
  void Flush();  // Other programs can now read what was written.
  void Sync();   // It would now survive a power cut.

 private:
  void Check(bool succeeded) const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

// Writes beside `path`, and takes its place on Commit. Without one it leaves nothing behind.
class AtomicFile {
 public:
  static std::filesystem::path PartialPath(std::filesystem::path path) {
    return path += ".partial";
  }

  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();

  void Write(std::string_view bytes) { file_.Write(bytes); }

  // The file that is replaced, if any, is kept in the same directory under the file name of
  // `backup`, if given.
  void Commit(const std::filesystem::path& backup = {});

 private:
  std::filesystem::path path_;
  Directory parent_;
  OutputFile file_;
};

void WriteFile(const std::filesystem::path& path, std::string_view bytes);

// An exclusive lock that ends with the process, however that ends. It is an open-file-description
// lock, which cluster file systems enforce across nodes; flock is per node on some.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);

  // Whether any process has the lock. Needs only read access, and does not take the lock.
  static bool IsHeld(const std::filesystem::path& path);

  // False if someone else has it.
  bool held() const { return held_; }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  bool held_ = false;
};

}  // namespace dqn
