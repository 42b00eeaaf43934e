#include "dqn/backend/backend.h"

#include <dlfcn.h>

#include "dqn/backend/cpu/cpu_backend.h"
#include "dqn/backend/cpu/cpu_pass.h"
#include "dqn/backend/cpu/kernels.h"
#include "dqn/backend/device_module.h"
#include "dqn/base/error.h"

namespace dqn {
namespace {

// The loader looks in LD_LIBRARY_PATH, and then beside the program. The module is never unloaded.
const DeviceModule& CudaModule() {
  static const DeviceModule* const module = [] {
    void* library = dlopen("libdqn_cuda.so", RTLD_NOW | RTLD_LOCAL);
    const auto* found = static_cast<const DeviceModule*>(
        library == nullptr ? nullptr : dlsym(library, "dqn_device_module"));
    if (found == nullptr) {
      throw InputError(
          "device cuda is not available: {}. The CUDA module is built from source, where nvcc is "
          "on the PATH",
          dlerror());  // NOLINT(concurrency-mt-unsafe)
    }
    if (std::string_view(found->version) != DQN_VERSION) {
      throw InputError("the CUDA module is from dqn {}, and this is {}", found->version,
                       DQN_VERSION);
    }
    return found;
  }();
  return *module;
}

}  // namespace

void DeviceOptions::Describe(Options& options) {
  options.Section("Machine", Scope::kMachine);
  options.Add("threads", threads, {0, 1024}, "Threads; 0 uses every core the process is allowed.");
  options.AddChoice("device", device, {"auto", "cpu", "cuda"},
                    "Where the network learns; auto is the CPU.");
  options.Add("tf32", tf32,
              "On CUDA, round the products' inputs to 10 bits of mantissa, for speed.");
  options.AddChoice("simd", simd, {"auto", "avx512", "avx2", "sse4", "neon", "portable"},
                    "Instruction set for the CPU back end.");
}

DeviceInfo ResolveDevice(const DeviceOptions& options) {
  const std::string simd = cpu::ChooseKernels(options.simd).name;
  if (options.device == "cuda") return {"cuda", simd, CudaModule().describe()};
  if (options.tf32) throw InputError("tf32 needs device cuda");
  return {"cpu", simd, ""};
}

std::vector<int64_t> GetFreeGpuBytes() { return CudaModule().get_free_bytes(); }

Names AvailableSimd() {
  Names names;
  for (const cpu::Kernels& kernels : cpu::SupportedKernels()) names.emplace_back(kernels.name);
  return names;
}

std::unique_ptr<Backend> MakeBackend(const Network& network, const DeviceOptions& options,
                                     ThreadPool& pool) {
  if (options.device == "cuda") return CudaModule().make(network, options);
  return std::make_unique<cpu::CpuBackend>(network, cpu::ChooseKernels(options.simd), pool);
}

void ForwardWithNoise(Pass& pass, const Noise& noise) {
  dynamic_cast<cpu::CpuPass&>(pass).ForwardWithNoise(noise);
}

int64_t MaxPassBytes(const Network& network, int states) {
  return cpu::CpuPass::MaxBytes(cpu::Layout(network), states);
}

}  // namespace dqn
