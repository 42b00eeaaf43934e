// The GPU's twin on the host: with it, the whole CUDA back end runs without a GPU.
//
// It is as unhelpful as a GPU may be. Memory starts as NaNs. Nothing runs until it is waited for,
// work on the side runs as late as it can, and work ahead as early. Kernels run backwards. A graph
// repeats what it recorded.
//
// Each thread starts with the second GPU as its current device, as if another library had chosen
// it. The process aborts if a call is made on that device, or if a thread ends without it.
//
// DQN_TEST_GPU_MB limits its memory, DQN_TEST_GPU_FAULT makes its products wrong, and
// DQN_TEST_GPU0_USED_MB is what other processes hold of the first GPU.
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <utility>

#include "dqn/backend/device_module.h"
#include "dqn/base/error.h"
#include "dqn/cuda/cuda_backend.h"
#include "dqn/cuda/guarded_device.h"

namespace dqn::cuda {
namespace {

double Setting(const char* name, double otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? otherwise : std::stod(text);
}

int64_t TotalBytes() { return static_cast<int64_t>(Setting("DQN_TEST_GPU_MB", 16'000) * 1e6); }

std::vector<int64_t> GetFreeBytes() {
  const auto used_bytes = static_cast<int64_t>(Setting("DQN_TEST_GPU0_USED_MB", 0) * 1e6);
  return {TotalBytes() - used_bytes, TotalBytes()};
}

constexpr int kCallerDeviceIndex = kDeviceIndex + 1;
thread_local int current_device_index = kCallerDeviceIndex;

void AssertCurrentDevice(int expected_index = kDeviceIndex) {
  if (current_device_index == expected_index) return;
  std::fprintf(stderr, "the current device is %d, expected %d\n", current_device_index,
               expected_index);
  std::abort();
}

struct ThreadExitCheck {
  ~ThreadExitCheck() { AssertCurrentDevice(kCallerDeviceIndex); }
};

int ExchangeDevice(int device_index) noexcept {
  thread_local const ThreadExitCheck check;
  return std::exchange(current_device_index, device_index);
}

class HostDevice final : public Device {
 public:
  explicit HostDevice(bool tf32) : tf32_(tf32) { AssertCurrentDevice(); }
  ~HostDevice() override { AssertCurrentDevice(); }

  std::shared_ptr<void> Allocate(Place place, size_t bytes) override {
    AssertCurrentDevice();
    if (place == Place::kDevice) free_bytes_ -= static_cast<int64_t>(bytes);
    if (free_bytes_ < 0) {
      throw InputError("the GPU has too little memory");
    }
    return {std::memset(std::malloc(bytes), 0xff, std::min<size_t>(bytes, 1 << 26)),
            [](void* memory) {
              AssertCurrentDevice();
              std::free(memory);
            }};
  }

  void Copy(void* to, const void* from, size_t bytes) override {
    AssertCurrentDevice();
    if (bytes > 0) lane_->emplace_back([=] { std::memcpy(to, from, bytes); });
  }

  void Launch(int count, const Kernel& kernel) override {
    AssertCurrentDevice();
    lane_->emplace_back([=] {
      std::visit(
          [&](const auto& body) {
            for (int i = count; i-- > 0;) body(i);
          },
          kernel);
    });
  }

  void Multiply(const Product& product) override {
    AssertCurrentDevice();
    lane_->emplace_back([this, product] { PlainProduct(product); });
  }

  void SumSquares(const float* values, int count, float* sum) override {
    AssertCurrentDevice();
    lane_->emplace_back([=] {
      *sum = static_cast<float>(std::inner_product(values, values + count, values, 0.0));
    });
  }

  void Beside(const std::function<void()>& queue) override {
    AssertCurrentDevice();
    lane_ = &side_;
    queue();
    lane_ = &main_;
  }

  void Ahead(const std::function<void()>& queue) override {
    AssertCurrentDevice();
    Beside(queue);
    main_.insert(main_.begin() + last_graph_, side_.begin(), side_.end());
    last_graph_ += std::ssize(std::exchange(side_, {}));
  }

  void Join() override {
    AssertCurrentDevice();
    main_.append_range(side_);
    side_.clear();
  }

  void RunGraph(const std::string& key, const std::function<void()>& queue) override {
    AssertCurrentDevice();
    if (!graphs_.contains(key)) {
      Work earlier = std::exchange(main_, {});
      queue();
      Join();
      graphs_[key] = std::exchange(main_, std::move(earlier));
    }
    last_graph_ = std::ssize(main_);
    main_.append_range(graphs_[key]);
  }

  void ForgetGraphs() override {
    AssertCurrentDevice();
    Wait();
    graphs_.clear();
  }

  void Wait() override {
    AssertCurrentDevice();
    last_graph_ = 0;
    for (const auto& work : std::exchange(main_, {})) work();
  }

 private:
  using Work = std::vector<std::function<void()>>;

  // [rows][columns]
  std::vector<float> Plain(Factor factor, size_t rows, size_t columns) const {
    std::vector<float> values(rows * columns);
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        const float value =
            factor.values[factor.transposed ? column * rows + row : row * columns + column];
        values[row * columns + column] =
            tf32_ ? std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU)
                  : value;
      }
    }
    return values;
  }

  void PlainProduct(const Product& p) const {
    const std::vector<float> left = Plain(p.left, p.rows, p.depth);
    const std::vector<float> right = Plain(p.right, p.depth, p.columns);
    const size_t columns = p.columns;
    const int depth = p.depth / p.parts;
    float* sums = p.result;
    for (int part = 0; part < p.parts; ++part) {
      for (int row = 0; row < p.rows; ++row, sums += columns) {
        std::fill_n(sums, columns, fault_);
        for (int k = part * depth; k < (part + 1) * depth; ++k) {
          const float factor = left[row * p.depth + k];
          const float* terms = &right[k * columns];
          for (size_t column = 0; column < columns; ++column) {
            sums[column] += factor * terms[column];
          }
        }
      }
    }
  }

  bool tf32_;
  float fault_ = static_cast<float>(Setting("DQN_TEST_GPU_FAULT", 0));
  int64_t free_bytes_ = TotalBytes();
  Work main_, side_;
  ptrdiff_t last_graph_ = 0;  // Where it starts in `main_`.
  Work* lane_ = &main_;
  std::map<std::string, Work> graphs_;
};

}  // namespace
}  // namespace dqn::cuda

constexpr dqn::DeviceModule dqn_device_module = {
    DQN_VERSION, [] { return std::string("the host, as a GPU"); }, dqn::cuda::GetFreeBytes,
    [](const dqn::Network& network,
       const dqn::DeviceOptions& options) -> std::unique_ptr<dqn::Backend> {
      const auto open_device = [&] {
        return std::make_unique<dqn::cuda::HostDevice>(options.tf32);
      };
      return std::make_unique<dqn::cuda::CudaBackend>(
          network, dqn::cuda::MakeGuardedDevice(dqn::cuda::ExchangeDevice, open_device));
    }};
