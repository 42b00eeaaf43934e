#pragma once

#include <csignal>
#include <thread>
#include <utility>
#include <vector>

namespace dqn {

// While it lives, SIGINT, SIGTERM, SIGUSR1 and SIGHUP ask for a stop instead of ending the process.
//
// A repeated signal forces the stop, but acts only on an InterruptibleCall that does not return, so
// it never cuts a checkpoint short. After a second the call's thread gets GetInterruptSignal(),
// which should make it throw, so that the run is saved. After three, the process ends.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  // The signal that came, or 0.
  static int received();
  // The signal that forced the stop, or 0.
  static int GetForcingSignal();
  static int GetInterruptSignal();

 private:
  std::vector<std::pair<int, struct sigaction>> replaced_;
  int outer_call_depth_;  // A callback may start another job.
  std::jthread watchdog_;
};

// Marks a call into the user's code, which may hang. It counts only on the thread that made the
// StopSignals.
class InterruptibleCall {
 public:
  InterruptibleCall();
  ~InterruptibleCall();
  InterruptibleCall(const InterruptibleCall&) = delete;
  InterruptibleCall& operator=(const InterruptibleCall&) = delete;
};

}  // namespace dqn
