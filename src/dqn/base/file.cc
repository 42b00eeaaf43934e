#include "dqn/base/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <set>
#include <system_error>

#include "dqn/base/error.h"

namespace dqn {
namespace {

namespace fs = std::filesystem;

std::string LastError() { return std::generic_category().message(errno); }

struct flock DescribeLock(int16_t type) {
  struct flock lock{};  // Of the whole file.
  lock.l_type = type;
  return lock;
}

// A forked child shares its parent's open file descriptions, and so would keep their locks after
// the parent's death. This replaces the lock files' descriptors in each child.
class LockDescriptors {
 public:
  static LockDescriptors& GetInstance() {
    static auto* const instance =
        new LockDescriptors;  // A fork may come at any time, even at exit.
    return *instance;
  }

  std::FILE* Open(const fs::path& path) {
    const std::scoped_lock guard(mutex_);
    std::FILE* file = std::fopen(path.c_str(), "ae");
    if (file != nullptr) descriptors_.insert(fileno(file));
    return file;
  }

  int Close(std::FILE* file) {
    const std::scoped_lock guard(mutex_);
    descriptors_.erase(fileno(file));
    // A program that is being spawned has a copy of the descriptor until it starts.
    struct flock lock = DescribeLock(F_UNLCK);
    fcntl(fileno(file), F_OFD_SETLK, &lock);
    return std::fclose(file);
  }

 private:
  LockDescriptors() {
    pthread_atfork([] { GetInstance().mutex_.lock(); }, [] { GetInstance().mutex_.unlock(); },
                   [] { GetInstance().ReplaceInChild(); });
  }

  void ReplaceInChild() {
    const int null_device = open("/dev/null", O_WRONLY | O_CLOEXEC);
    for (const int descriptor : descriptors_) dup3(null_device, descriptor, O_CLOEXEC);
    close(null_device);
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::set<int> descriptors_;
};

}  // namespace

std::string ReadFile(const fs::path& path, size_t max_bytes) {
  const auto too_long = [&] {
    return InputError("{} is too large: the limit is {} bytes", path.string(), max_bytes);
  };
  std::ifstream file(path, std::ios::binary);
  if (file && fs::is_regular_file(path) && fs::file_size(path) > max_bytes) throw too_long();
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (file) {  // It may be a pipe, which has no size.
    file.read(block.data(), block.size());
    bytes.append(block.data(), file.gcount());
    if (bytes.size() > max_bytes) throw too_long();
  }
  if (!file.eof()) throw InputError("cannot read {}: {}", path.string(), LastError());
  return bytes;
}

void ReserveStandardDescriptors() {
  int descriptor = 0;
  while (descriptor >= 0 && descriptor <= STDERR_FILENO) descriptor = open("/dev/null", O_RDWR);
  if (descriptor >= 0) close(descriptor);
}

Directory::Directory(fs::path path) : path_(path.empty() ? "." : std::move(path)) {
  const int descriptor = open(path_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) throw Error("cannot write in {}: {}", path_.string(), LastError());
  descriptor_.reset(new int(descriptor), [](const int* opened) {
    close(*opened);
    delete opened;
  });
}

fs::path Directory::GetCurrentPath() const {
  struct stat opened{};
  struct stat named{};
  if (fstat(descriptor(), &opened) == 0 && stat(path_.c_str(), &named) == 0 &&
      opened.st_dev == named.st_dev && opened.st_ino == named.st_ino) {
    return path_;
  }
  if (opened.st_nlink == 0) throw Error("the directory {} has been deleted", path_.string());
  return fs::read_symlink(fmt::format("/proc/self/fd/{}", descriptor()));
}

OutputFile::OutputFile(const Directory& parent, fs::path path, Mode mode)
    : path_(std::move(path)), file_(nullptr, std::fclose) {
  const bool appends = mode == Mode::kAppend;
  const int descriptor =
      openat(parent.descriptor(), path_.filename().c_str(),
             O_WRONLY | O_CREAT | O_CLOEXEC | (appends ? O_APPEND : O_TRUNC), 0666);
  Check(descriptor >= 0);
  file_.reset(fdopen(descriptor, appends ? "ab" : "wb"));
  Check(file_ != nullptr);
}

void OutputFile::Write(std::string_view bytes) {
  Check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1);
}

void OutputFile::Flush() { Check(std::fflush(file_.get()) == 0); }

void OutputFile::Sync() {
  Flush();
  Check(fsync(fileno(file_.get())) == 0);
}

void OutputFile::Check(bool succeeded) const {
  if (!succeeded) throw Error("cannot write {}: {}", path_.string(), LastError());
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      parent_(path_.parent_path()),
      file_(parent_, PartialPath(path_), OutputFile::Mode::kTruncate) {}

AtomicFile::~AtomicFile() {
  unlinkat(parent_.descriptor(), PartialPath(path_.filename()).c_str(), 0);
}

void AtomicFile::Commit(const fs::path& backup) {
  const int parent = parent_.descriptor();
  const auto rename = [parent](const fs::path& from, const fs::path& to) {
    return renameat(parent, from.filename().c_str(), parent, to.filename().c_str()) == 0;
  };
  file_.Sync();
  if ((!backup.empty() && !rename(path_, backup) && errno != ENOENT) ||
      !rename(PartialPath(path_), path_)) {
    throw Error("cannot write {}: {}", path_.string(), LastError());
  }
  // Makes the rename durable. Some network file systems cannot sync a directory, and need not.
  const int readable = openat(parent, ".", O_RDONLY | O_CLOEXEC);
  if (readable < 0) return;
  fsync(readable);
  close(readable);
}

void WriteFile(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.Write(bytes);
  file.Commit();
}

FileLock::FileLock(const fs::path& path)
    : file_(LockDescriptors::GetInstance().Open(path),
            [](std::FILE* file) { return LockDescriptors::GetInstance().Close(file); }) {
  if (!file_) throw InputError("cannot write {}: {}", path.string(), LastError());
  struct flock lock = DescribeLock(F_WRLCK);
  held_ = fcntl(fileno(file_.get()), F_OFD_SETLK, &lock) == 0;
  if (!held_ && errno != EAGAIN && errno != EACCES) {
    throw Error("cannot lock {}: {}. Use a file system that supports fcntl locks", path.string(),
                LastError());
  }
}

bool FileLock::IsHeld(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct flock lock = DescribeLock(F_RDLCK);
  const bool held = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(descriptor);
  return held;
}

}  // namespace dqn
