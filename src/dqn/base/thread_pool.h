#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace dqn {

// Runs loops whose bodies last tens of microseconds, and may start loops of their own.
//
// Which thread runs an index is unpredictable, so results must not depend on it. A thread that
// waits runs other tasks meanwhile, so tasks must never wait for one another.
class ThreadPool {
 public:
  // `threads` includes the caller's. 0 means every core that the process is allowed.
  explicit ThreadPool(int threads = 0);
  ~ThreadPool() { Stop(); }

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls body(0), ..., body(count - 1). When all have ended, rethrows an exception if one threw.
  template <class Body>
  void For(int count, const Body& body) {
    if (count <= 1 || workers_.empty()) {
      for (int i = 0; i < count; ++i) body(i);
      return;
    }
    Loop loop{[](const void* erased, int i) { (*static_cast<const Body*>(erased))(i); }, &body,
              count};
    Run(loop);
  }

  // As For, or else all on the calling thread.
  template <class Body>
  void ForIf(bool parallel, int count, const Body& body) {
    if (parallel) return For(count, body);
    for (int i = 0; i < count; ++i) body(i);
  }

  // `first` runs on the calling thread.
  template <class First, class Second>
  void Both(const First& first, const Second& second) {
    For(2, [&](int i) { i == 0 ? first() : second(); });
  }

  // Work that is worth doing early, but need not be done. A thread that is not waiting for a loop
  // takes it on when there is nothing else.
  class Errand {
   public:
    explicit Errand(ThreadPool& pool) : pool_(pool) {}
    Errand(const Errand&) = delete;
    Errand& operator=(const Errand&) = delete;
    ~Errand() { FinishOrCancel(); }

    // The last work must be finished or cancelled. An exception only ends the work.
    void Offer(std::function<void()> work);
    void FinishOrCancel();

   private:
    friend class ThreadPool;
    ThreadPool& pool_;
    std::function<void()> work_;
    std::mutex running_;
  };

 private:
  struct Loop {
    void (*call)(const void* body, int index);
    const void* body;
    int count;
    int claimed = 0;
    std::atomic<int> ended = 0;
    std::exception_ptr error = nullptr;
  };

  // Held for nanoseconds; a mutex would put a thread that finds it taken to sleep.
  class SpinLock {
   public:
    void lock();
    void unlock() { taken_.clear(std::memory_order_release); }

   private:
    std::atomic_flag taken_;
  };

  void Stop();
  void Run(Loop& loop);
  void RunTask(Loop& loop, int index);
  bool RunNextTask(Loop* own);
  bool RunNextErrand();
  template <class Condition>
  void WorkUntil(Loop* own, const Condition& done);
  void Announce();
  void AwaitNews(uint64_t seen);

  SpinLock loops_lock_;
  std::vector<Loop*> open_loops_;  // Those with unclaimed tasks, oldest first.
  std::deque<Errand*> errands_;

  alignas(64) std::atomic<uint64_t> news_ = 0;  // Goes up when a loop opens or ends.
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
};

}  // namespace dqn
