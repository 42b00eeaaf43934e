// CUDA's current device belongs to a thread. The back end is called from any thread of the pool,
// and from the caller's, on which another library may have selected another GPU.
#pragma once

#include <functional>
#include <memory>

#include "dqn/cuda/device.h"

namespace dqn::cuda {

// A run uses the first GPU in CUDA_VISIBLE_DEVICES.
inline constexpr int kDeviceIndex = 0;

// Sets the calling thread's current device, and returns the previous one.
using ExchangeDeviceFunction = int (*)(int device_index) noexcept;

// Wraps the result of `open_device`. Its construction, its destruction, each call and each release
// of its memory run with kDeviceIndex current, and then restore the thread's previous device.
std::unique_ptr<Device> MakeGuardedDevice(
    ExchangeDeviceFunction exchange_device,
    const std::function<std::unique_ptr<Device>()>& open_device);

}  // namespace dqn::cuda
