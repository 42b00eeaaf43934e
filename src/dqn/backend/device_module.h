// What a back end that is loaded at run time offers.
#pragma once

#include "dqn/backend/backend.h"

namespace dqn {

struct DeviceModule {
  const char* version;  // It must come from the same build as the program.

  // Names the device, or throws an InputError that says why there is none.
  std::string (*describe)();
  std::vector<int64_t> (*get_free_bytes)();  // Of each device.

  std::unique_ptr<Backend> (*make)(const Network& network, const DeviceOptions& options);
};

}  // namespace dqn

extern "C" __attribute__((visibility("default"))) const dqn::DeviceModule dqn_device_module;
