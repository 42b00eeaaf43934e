#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "fixtures.h"

namespace dqn {

#define EXPECT_INPUT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<InputError>(testing::HasSubstr(text)))

class TempFolder {
 public:
  TempFolder() {
    std::string pattern = testing::TempDir() + "dqn-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace dqn
