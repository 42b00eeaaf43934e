#include "dqn/cuda/guarded_device.h"

namespace dqn::cuda {
namespace {

class DeviceGuard {
 public:
  explicit DeviceGuard(ExchangeDeviceFunction exchange)
      : exchange_(exchange), previous_index_(exchange(kDeviceIndex)) {}
  ~DeviceGuard() {
    if (previous_index_ != kDeviceIndex) exchange_(previous_index_);
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  ExchangeDeviceFunction exchange_;
  int previous_index_;
};

class GuardedDevice final : public Device {
 public:
  GuardedDevice(ExchangeDeviceFunction exchange, std::unique_ptr<Device> device)
      : exchange_(exchange), device_(std::move(device)) {}
  ~GuardedDevice() override {
    const DeviceGuard guard(exchange_);
    device_.reset();
  }

  std::shared_ptr<void> Allocate(Place place, size_t bytes) override {
    std::shared_ptr<void> memory = Call(&Device::Allocate, place, bytes);
    return {memory.get(), [exchange = exchange_, memory](void* /*address*/) mutable {
              const DeviceGuard guard(exchange);
              memory.reset();
            }};
  }

  void Copy(void* to, const void* from, size_t bytes) override {
    Call(&Device::Copy, to, from, bytes);
  }
  void Launch(int count, const Kernel& kernel) override { Call(&Device::Launch, count, kernel); }
  void Multiply(const Product& product) override { Call(&Device::Multiply, product); }
  void SumSquares(const float* values, int count, float* sum) override {
    Call(&Device::SumSquares, values, count, sum);
  }
  void Beside(const std::function<void()>& queue) override { Call(&Device::Beside, queue); }
  void Join() override { Call(&Device::Join); }
  void Ahead(const std::function<void()>& queue) override { Call(&Device::Ahead, queue); }
  void RunGraph(const std::string& key, const std::function<void()>& queue) override {
    Call(&Device::RunGraph, key, queue);
  }
  void ForgetGraphs() override { Call(&Device::ForgetGraphs); }
  void Wait() override { Call(&Device::Wait); }

 private:
  template <class Result, class... Parameters, class... Arguments>
  Result Call(Result (Device::*method)(Parameters...), const Arguments&... arguments) {
    const DeviceGuard guard(exchange_);
    return std::invoke(method, device_, arguments...);
  }

  ExchangeDeviceFunction exchange_;
  std::unique_ptr<Device> device_;
};

}  // namespace

std::unique_ptr<Device> MakeGuardedDevice(
    ExchangeDeviceFunction exchange_device,
    const std::function<std::unique_ptr<Device>()>& open_device) {
  const DeviceGuard guard(exchange_device);
  return std::make_unique<GuardedDevice>(exchange_device, open_device());
}

}  // namespace dqn::cuda
