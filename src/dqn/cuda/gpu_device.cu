// The only file that calls CUDA, and the module's entry point.
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <map>

#include "dqn/backend/device_module.h"
#include "dqn/base/error.h"
#include "dqn/cuda/cuda_backend.h"
#include "dqn/cuda/guarded_device.h"

namespace dqn::cuda {
namespace {

void Check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw Error("CUDA failed in {}: {}", call, cudaGetErrorString(status));
}
void Check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw Error("cuBLAS failed in {}: {}", call, cublasGetStatusString(status));
  }
}
#define DQN_CHECKED(function, ...) Check(function(__VA_ARGS__), #function)

// Owns a handle. Releasing is the one call whose status is dropped: a destructor has no use for it.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Body>
__global__ void ForEachIndex(unsigned count, Body body) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) body(static_cast<int>(index));
}

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(bool tf32)
      : compute_(tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F) {
    Open(main_, -1);  // Lower goes first.
    Open(side_, 0);
    before_last_graph_ = NewEvent();
  }

  std::shared_ptr<void> Allocate(Place place, size_t bytes) override {
    void* memory = nullptr;
    if (place == Place::kPinned) {
      DQN_CHECKED(cudaMallocHost, &memory, bytes);
      return {memory, cudaFreeHost};
    }
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // Or the next launch would be blamed.
      size_t free = 0;
      size_t total = 0;
      DQN_CHECKED(cudaMemGetInfo, &free, &total);
      throw InputError("the GPU has {} MB free, and {} MB more are needed", free / 1'000'000,
                       bytes / 1'000'000);
    }
    Check(status, "cudaMalloc");
    return {memory, cudaFree};
  }

  void Copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) {
      DQN_CHECKED(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, lane_->stream.get());
    }
  }

  void Launch(int count, const Kernel& kernel) override {
    if (count == 0) return;
    const unsigned threads = count <= 8192 ? 32 : 256;  // Few and long items go to many processors.
    const unsigned blocks = (static_cast<unsigned>(count) + threads - 1) / threads;
    std::visit([&](const auto& body) { Start(blocks, threads, count, body); }, kernel);
  }

  // cuBLAS is column-major, so it is given the transposed equation, which has the same bytes.
  void Multiply(const Product& p) override {
    const float one = 1;
    const float zero = 0;
    const auto operation = [](Factor factor) {
      return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const int depth = p.depth / p.parts;
    const int right_width = p.right.transposed ? p.depth : p.columns;
    const int left_width = p.left.transposed ? p.rows : p.depth;
    DQN_CHECKED(cublasGemmStridedBatchedEx, lane_->blas.get(), operation(p.right),
                operation(p.left), p.columns, p.rows, depth, &one, p.right.values, CUDA_R_32F,
                right_width, int64_t{depth} * (p.right.transposed ? 1 : right_width), p.left.values,
                CUDA_R_32F, left_width, int64_t{depth} * (p.left.transposed ? left_width : 1),
                &zero, p.result, CUDA_R_32F, p.columns, int64_t{p.rows} * p.columns, p.parts,
                compute_, CUBLAS_GEMM_DEFAULT);
  }

  void SumSquares(const float* values, int count, float* sum) override {
    cublasHandle_t blas = lane_->blas.get();
    DQN_CHECKED(cublasSetPointerMode, blas, CUBLAS_POINTER_MODE_DEVICE);
    DQN_CHECKED(cublasSdot, blas, count, values, 1, values, 1, sum);
    DQN_CHECKED(cublasSetPointerMode, blas, CUBLAS_POINTER_MODE_HOST);
  }

  void Beside(const std::function<void()>& queue) override {
    Follow(main_, side_);
    OnSide(queue);
  }

  void Ahead(const std::function<void()>& queue) override {
    DQN_CHECKED(cudaStreamWaitEvent, side_.stream.get(), before_last_graph_.get(), 0);
    OnSide(queue);
    Join();
  }

  void Join() override {
    if (forked_) Follow(side_, main_);
    forked_ = false;
  }

  void RunGraph(const std::string& key, const std::function<void()>& queue) override {
    Owned<cudaGraphExec_t>& graph = graphs_[key];
    if (!graph) graph = Record(queue);
    DQN_CHECKED(cudaEventRecord, before_last_graph_.get(), main_.stream.get());
    DQN_CHECKED(cudaGraphLaunch, graph.get(), main_.stream.get());
  }

  void ForgetGraphs() override {
    Wait();
    graphs_.clear();
  }

  void Wait() override { DQN_CHECKED(cudaStreamSynchronize, main_.stream.get()); }

 private:
  // cuBLAS repeats its results only if each stream has a handle or a workspace of its own.
  struct Lane {
    Owned<cudaStream_t> stream;
    Owned<cudaEvent_t> event;
    std::shared_ptr<void> workspace;
    Owned<cublasHandle_t> blas;
  };

  static Owned<cudaEvent_t> NewEvent() {
    cudaEvent_t event = nullptr;
    DQN_CHECKED(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
    return {event, cudaEventDestroy};
  }

  void Open(Lane& lane, int priority) {
    constexpr size_t kWorkspaceBytes = 32 << 20;
    cudaStream_t stream = nullptr;
    DQN_CHECKED(cudaStreamCreateWithPriority, &stream, cudaStreamNonBlocking, priority);
    lane.stream.reset(stream, cudaStreamDestroy);
    lane.event = NewEvent();
    lane.workspace = Allocate(Place::kDevice, kWorkspaceBytes);
    cublasHandle_t blas = nullptr;
    DQN_CHECKED(cublasCreate, &blas);
    lane.blas.reset(blas, cublasDestroy);
    DQN_CHECKED(cublasSetAtomicsMode, blas, CUBLAS_ATOMICS_NOT_ALLOWED);
    DQN_CHECKED(cublasSetStream, blas, stream);  // This resets the workspace, so it comes first.
    DQN_CHECKED(cublasSetWorkspace, blas, lane.workspace.get(), kWorkspaceBytes);
  }

  void OnSide(const std::function<void()>& queue) {
    forked_ = true;
    lane_ = &side_;
    queue();
    lane_ = &main_;
  }

  template <class Body>
  void Start(unsigned blocks, unsigned threads, unsigned count, const Body& body) {
    ForEachIndex<<<blocks, threads, 0, lane_->stream.get()>>>(count, body);
    Check(cudaGetLastError(), "a kernel's launch");
  }

  static void Follow(const Lane& leader, const Lane& follower) {
    DQN_CHECKED(cudaEventRecord, leader.event.get(), leader.stream.get());
    DQN_CHECKED(cudaStreamWaitEvent, follower.stream.get(), leader.event.get(), 0);
  }

  Owned<cudaGraphExec_t> Record(const std::function<void()>& queue) {
    // Relaxed, since cuBLAS may load kernels meanwhile, and other threads may use the GPU.
    DQN_CHECKED(cudaStreamBeginCapture, main_.stream.get(), cudaStreamCaptureModeRelaxed);
    queue();
    Join();
    cudaGraph_t recorded = nullptr;
    DQN_CHECKED(cudaStreamEndCapture, main_.stream.get(), &recorded);
    const Owned<cudaGraph_t> owner(recorded, cudaGraphDestroy);
    cudaGraphExec_t graph = nullptr;
    DQN_CHECKED(cudaGraphInstantiateWithFlags, &graph, recorded,
                cudaGraphInstantiateFlagUseNodePriority);
    return {graph, cudaGraphExecDestroy};
  }

  cublasComputeType_t compute_;
  Lane main_, side_;
  Owned<cudaEvent_t> before_last_graph_;
  Lane* lane_ = &main_;
  bool forked_ = false;
  std::map<std::string, Owned<cudaGraphExec_t>> graphs_;
};

std::vector<cudaDeviceProp> Gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    throw InputError("device cuda is not available: there is no GPU that CUDA can use ({})",
                     cudaGetErrorString(status));
  }
  std::vector<cudaDeviceProp> gpus(count);
  for (int i = 0; i < count; ++i) DQN_CHECKED(cudaGetDeviceProperties, &gpus[i], i);
  return gpus;
}

std::string Describe() {
  const cudaDeviceProp gpu = Gpus()[kDeviceIndex];
  const std::string name = gpu.name;
  if (gpu.major < 8) {
    throw InputError("{} has compute capability {}.{}, and dqn needs 8.0 or later", name, gpu.major,
                     gpu.minor);
  }
  return name;
}

// The driver is not linked, so that the module loads on a machine without one. cuda.h defines most
// of its functions' names as macros for versioned symbols.
#define DQN_STRINGIFY(symbol) #symbol
#define DQN_DRIVER_CALL(function, ...) \
  reinterpret_cast<decltype(&function)>(FindDriverSymbol(DQN_STRINGIFY(function)))(__VA_ARGS__)

void* FindDriverSymbol(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* symbol = driver == nullptr ? nullptr : dlsym(driver, name);
  if (symbol == nullptr) throw Error("the CUDA driver has no function {}", name);
  return symbol;
}

// The runtime API would keep a context, of some hundred MB, on each GPU until the process ends.
int64_t MeasureFreeBytes(int device_index) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  if (DQN_DRIVER_CALL(cuDeviceGet, &device, device_index) != CUDA_SUCCESS ||
      DQN_DRIVER_CALL(cuDevicePrimaryCtxRetain, &context, device) != CUDA_SUCCESS) {
    return 0;  // It is full, or another process has exclusive use of it.
  }
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  CUresult status = DQN_DRIVER_CALL(cuCtxPushCurrent, context);
  if (status == CUDA_SUCCESS) {
    status = DQN_DRIVER_CALL(cuMemGetInfo, &free_bytes, &total_bytes);
    DQN_DRIVER_CALL(cuCtxPopCurrent, &context);
  }
  DQN_DRIVER_CALL(cuDevicePrimaryCtxRelease, device);
  return status == CUDA_SUCCESS ? static_cast<int64_t>(free_bytes) : 0;
}

std::vector<int64_t> GetFreeBytes() {
  std::vector<int64_t> bytes(Gpus().size());
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = MeasureFreeBytes(static_cast<int>(i));
  return bytes;
}

// Destructors call this, so it cannot throw. After a failure, the next CUDA call fails too.
int ExchangeDevice(int device_index) noexcept {
  int previous_index = device_index;
  cudaGetDevice(&previous_index);
  cudaSetDevice(device_index);
  return previous_index;
}

std::unique_ptr<Backend> Make(const Network& network, const DeviceOptions& options) {
  const auto open_device = [&] { return std::make_unique<GpuDevice>(options.tf32); };
  return std::make_unique<CudaBackend>(network, MakeGuardedDevice(ExchangeDevice, open_device));
}

}  // namespace
}  // namespace dqn::cuda

const dqn::DeviceModule dqn_device_module = {DQN_VERSION, dqn::cuda::Describe,
                                             dqn::cuda::GetFreeBytes, dqn::cuda::Make};
