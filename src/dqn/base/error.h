#pragma once

#include <fmt/core.h>

#include <exception>
#include <stdexcept>
#include <utility>

namespace dqn {

enum ExitStatus { kFinished = 0, kFailed = 1, kBadInput = 2, kStoppedAndSaved = 75 };

// Every failure that we report. The message is written for the user.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A failure caused by what the user passed in: a name, a value or a file.
class InputError : public Error {
 public:
  using Error::Error;
};

// A failure in the user's own environment, loss or exploration rule. The run can still be saved.
class UserCodeError : public Error {
 public:
  using Error::Error;
};

// Training that cannot recover: a NaN, an exploding Q-value or a dead network. Resuming repeats it.
class DivergenceError : public Error {
 public:
  using Error::Error;
};

// Calls `code`. What it throws comes out nested in a UserCodeError, which begins with `where()`.
template <class Code, class Where>
auto CallUserCode(const Code& code, const Where& where) {
  try {
    return code();
  } catch (const std::exception& error) {
    std::throw_with_nested(UserCodeError("{}: {}", where(), error.what()));
  }
}

}  // namespace dqn
