#include "dqn/base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "dqn/base/error.h"
#include "dqn/base/system.h"

namespace dqn {
namespace {

// Waking a thread costs as much as a task, so an idle one first polls for about an emulator step.
// It yields between polls, in case another process shares the core.
constexpr std::chrono::microseconds kPollTime(600);
constexpr int kPausesPerYield = 64;

void Relax(int attempt) {
  attempt % kPausesPerYield == 0 ? std::this_thread::yield() : SpinPause();
}

}  // namespace

void ThreadPool::SpinLock::lock() {
  for (int attempt = 1; taken_.test_and_set(std::memory_order_acquire); ++attempt) Relax(attempt);
}

ThreadPool::ThreadPool(int threads) {
  if (threads == 0) threads = AllowedCores();
  try {
    for (int i = 1; i < threads; ++i) {
      workers_.emplace_back([this] { WorkUntil(nullptr, [this] { return stopping_.load(); }); });
    }
  } catch (const std::system_error& error) {
    Stop();
    throw Error("cannot start {} threads: {}", threads, error.what());
  }
}

void ThreadPool::Stop() {
  stopping_ = true;
  Announce();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(Loop& loop) {
  loop.claimed = 1;  // The first task stays on the caller's core, with its data.
  {
    const std::lock_guard lock(loops_lock_);
    open_loops_.push_back(&loop);
  }
  Announce();
  RunTask(loop, 0);
  WorkUntil(&loop, [&] { return loop.ended == loop.count; });
  if (loop.error) std::rethrow_exception(loop.error);
}

void ThreadPool::RunTask(Loop& loop, int index) {
  try {
    loop.call(loop.body, index);
  } catch (...) {
    const std::lock_guard lock(loops_lock_);
    if (!loop.error) loop.error = std::current_exception();
  }
  const int count = loop.count;  // The loop may be gone as soon as its last task has ended.
  if (++loop.ended == count) Announce();
}

// A thread finishes its own loop first. Otherwise it takes from the oldest, whose tasks are the
// largest and share the least data with anyone else's.
bool ThreadPool::RunNextTask(Loop* own) {
  std::unique_lock lock(loops_lock_);
  if (open_loops_.empty()) return false;
  Loop& loop = own != nullptr && own->claimed < own->count ? *own : *open_loops_.front();
  const int index = loop.claimed++;
  if (loop.claimed == loop.count) std::erase(open_loops_, &loop);
  lock.unlock();
  RunTask(loop, index);
  return true;
}

bool ThreadPool::RunNextErrand() {
  std::unique_lock lock(loops_lock_);
  if (errands_.empty()) return false;
  Errand& errand = *errands_.front();
  errands_.pop_front();
  const std::lock_guard running(errand.running_);
  lock.unlock();
  try {
    errand.work_();
  } catch (...) {  // NOLINT(bugprone-empty-catch): its owner meets the error when it does the work.
  }
  return true;
}

void ThreadPool::Errand::Offer(std::function<void()> work) {
  work_ = std::move(work);
  {
    const std::lock_guard lock(pool_.loops_lock_);
    pool_.errands_.push_back(this);
  }
  pool_.Announce();
}

void ThreadPool::Errand::FinishOrCancel() {
  {
    const std::lock_guard lock(pool_.loops_lock_);
    std::erase(pool_.errands_, this);
  }
  const std::lock_guard finished(running_);
}

template <class Condition>
void ThreadPool::WorkUntil(Loop* own, const Condition& done) {
  while (true) {
    const uint64_t seen = news_;
    if (done()) return;
    if (!RunNextTask(own) && (own != nullptr || !RunNextErrand())) AwaitNews(seen);
  }
}

void ThreadPool::Announce() {
  ++news_;
  if (sleepers_ == 0) return;
  const std::lock_guard lock(sleep_mutex_);
  wake_.notify_all();
}

void ThreadPool::AwaitNews(uint64_t seen) {
  const auto deadline = std::chrono::steady_clock::now() + kPollTime;
  for (int attempt = 1; std::chrono::steady_clock::now() < deadline; ++attempt) {
    if (news_ != seen) return;
    Relax(attempt);
  }
  std::unique_lock lock(sleep_mutex_);
  ++sleepers_;
  wake_.wait(lock, [&] { return news_ != seen; });
  --sleepers_;
}

}  // namespace dqn
