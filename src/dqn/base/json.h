// For source files only, so that users of the library need not have nlohmann-json.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace dqn {

using Json = nlohmann::ordered_json;

// One line. NaN becomes null, and bytes that are not UTF-8, as a path may have, are replaced.
inline std::string JsonText(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace dqn
