#include "dqn/base/stop_signals.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string_view>

namespace dqn {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};
constexpr auto kInterruptTimeout = 1s;
constexpr auto kExitTimeout = 3s;

std::atomic<int> received_signal = 0;
std::atomic<int> forcing_signal = 0;
// When each of kStopSignals first came; the epoch if it has not.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): constinit cannot throw.
constinit std::array<std::atomic<Clock::time_point>, kStopSignals.size()> arrival_times;

thread_local int nesting_level = 0;  // Of StopSignals.
std::atomic<int> call_depth = 0;
std::atomic<uint64_t> call_generation = 0;  // Changes whenever a call begins or ends.

// Signals that follow each other within this are one request that arrived by two routes: `timeout`
// signals its child and then its group, a sweep passes Ctrl-C on as SIGTERM, and Slurm's SIGTERM
// follows its SIGUSR1.
Clock::duration GetDuplicateWindow(int first, int second) {
  if (first == SIGUSR1) return 30s;
  return first == second ? Clock::duration(100ms) : 2s;
}

void HandleStopSignal(int signal) {
  const Clock::time_point now = Clock::now();
  for (size_t i = 0; i < kStopSignals.size(); ++i) {
    const Clock::time_point arrival = arrival_times[i];
    if (arrival == Clock::time_point()) {
      if (kStopSignals[i] == signal) arrival_times[i] = now;
    } else if (signal != SIGUSR1 && now - arrival >= GetDuplicateWindow(kStopSignals[i], signal)) {
      forcing_signal = signal;
    }
  }
  received_signal = signal;
}

[[noreturn]] void ExitBySignal(int signal) {
  constexpr std::string_view kMessage =
      "\ndqn: a call into the environment cannot be interrupted, so the process ends without "
      "saving. A run continues from its last checkpoint.\n";
  // The hung thread may hold the lock of stderr.
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  _exit(128 + signal);  // A container's first process ignores the default action.
}

void RunWatchdog(const std::stop_token& stop, pthread_t job_thread) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  uint64_t generation = 0;
  Clock::time_point since = Clock::now();
  bool interrupted = false;
  while (!timer.wait_for(lock, stop, 100ms, [&] { return stop.stop_requested(); })) {
    if (forcing_signal == 0 || call_depth == 0 || call_generation != generation) {
      generation = call_generation;
      since = Clock::now();
      interrupted = false;
    } else if (interrupted && Clock::now() - since >= kExitTimeout) {
      ExitBySignal(forcing_signal);
    } else if (!interrupted && Clock::now() - since >= kInterruptTimeout) {
      pthread_kill(job_thread, StopSignals::GetInterruptSignal());
      interrupted = true;
    }
  }
}

}  // namespace

StopSignals::StopSignals() : outer_call_depth_(call_depth.exchange(0)) {
  if (nesting_level == 0) {
    received_signal = 0;
    for (auto& arrival : arrival_times) arrival = Clock::time_point();
    watchdog_ = std::jthread(RunWatchdog, pthread_self());
  }
  ++nesting_level;
  struct sigaction note{};
  note.sa_handler = HandleStopSignal;
  note.sa_flags = SA_RESTART;
  for (const int signal : kStopSignals) {
    struct sigaction earlier{};
    sigaction(signal, nullptr, &earlier);
    if (signal == SIGHUP && earlier.sa_handler == SIG_IGN) continue;  // As nohup asks.
    sigaction(signal, &note, nullptr);
    replaced_.emplace_back(signal, earlier);
  }
  // Ctrl-C also ends a `| tee`, before the run is saved.
  note.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &note, &replaced_.emplace_back(SIGPIPE, note).second);
}

StopSignals::~StopSignals() {
  for (const auto& [signal, earlier] : replaced_) sigaction(signal, &earlier, nullptr);
  ++call_generation;
  call_depth = outer_call_depth_;
  if (--nesting_level == 0) forcing_signal = 0;
}

int StopSignals::received() { return received_signal; }

int StopSignals::GetForcingSignal() { return forcing_signal; }

// Any signal that other code is unlikely to use.
int StopSignals::GetInterruptSignal() { return SIGRTMIN + 11; }

InterruptibleCall::InterruptibleCall() {
  if (nesting_level == 0) return;
  ++call_generation;
  ++call_depth;
}

InterruptibleCall::~InterruptibleCall() {
  if (nesting_level == 0) return;
  --call_depth;
  ++call_generation;
}

}  // namespace dqn
