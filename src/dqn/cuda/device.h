// What the back end asks of a GPU. gpu_device.cu provides it, and the tests have a twin on the
// host.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "dqn/cuda/kernels.h"

namespace dqn::cuda {

// Row-major, with no gaps. A transposed matrix is stored as [columns][rows].
struct Factor {
  const float* values;
  bool transposed = false;
};

// result = left x right, where left is [rows][depth] and right is [depth][columns].
struct Product {
  Factor left, right;
  float* result;
  int rows, columns, depth;
  int parts = 1;  // Cuts the depth evenly, and gives each piece's product: [part][rows][columns].
};

enum class Place { kDevice, kPinned };  // The second is host memory that kernels can reach.

// Work is queued, and runs in order. One thread at a time may use it.
class Device {
 public:
  virtual ~Device() = default;

  // Throws an InputError if there is too little. The contents are undefined.
  virtual std::shared_ptr<void> Allocate(Place place, size_t bytes) = 0;

  virtual void Copy(void* to, const void* from, size_t bytes) = 0;
  virtual void Launch(int count, const Kernel& kernel) = 0;
  virtual void Multiply(const Product& product) = 0;
  virtual void SumSquares(const float* values, int count, float* sum) = 0;

  // What `queue` queues starts after all work so far, and may run beside what follows, until Join.
  virtual void Beside(const std::function<void()>& queue) = 0;
  virtual void Join() = 0;

  // What `queue` queues comes before all that follows, but may overtake the last graph and what
  // came after that.
  virtual void Ahead(const std::function<void()>& queue) = 0;

  // Queues a graph. `queue` is called only for a new key, to record it with its arguments fixed.
  virtual void RunGraph(const std::string& key, const std::function<void()>& queue) = 0;
  virtual void ForgetGraphs() = 0;

  virtual void Wait() = 0;
};

template <class T>
class Memory {
 public:
  Memory() = default;
  Memory(Device& device, size_t count, Place place = Place::kDevice)
      : bytes_(device.Allocate(place, (count == 0 ? 1 : count) * sizeof(T))) {}

  void* bytes() const { return bytes_.get(); }
  T* data() const { return static_cast<T*>(bytes()); }

 private:
  std::shared_ptr<void> bytes_;
};

// An array on the device, and its copy in pinned memory.
template <class T>
struct Mirrored {
  Mirrored() = default;
  Mirrored(Device& device, size_t count)
      : host(device, count, Place::kPinned), gpu(device, count) {}

  void Fetch(Device& device, size_t count) const {
    device.Copy(host.bytes(), gpu.bytes(), count * sizeof(T));
  }

  Memory<T> host, gpu;
};

}  // namespace dqn::cuda
