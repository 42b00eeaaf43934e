# libdqn_cuda.so, which the program loads only when it is asked for a GPU.
if(NOT DQN_CUDA)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)  # The first also runs on 8.6 and 8.9.
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  find_program(NVCC nvcc)
  if(NVCC)
    message(WARNING "${NVCC} does not work, so the CUDA module is left out. If it refuses this "
                    "GCC, set CUDAHOSTCXX to an older g++ and build afresh.")
  endif()
  return()
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(WARNING "The CUDA module needs CUDA 12 or later, and is left out.")
  return()
endif()
find_package(CUDAToolkit REQUIRED)

# nvcc has C++23 only from 13.3 on, so the headers that the module includes keep to C++20.
set(CMAKE_CUDA_STANDARD 20)

add_library(dqn_cuda_module MODULE src/dqn/cuda/gpu_device.cu)
target_link_libraries(dqn_cuda_module PRIVATE dqn_cuda CUDA::cublas)
target_compile_definitions(dqn_cuda_module PRIVATE FMT_USE_CONSTEXPR=1)  # fmt 9 doubts nvcc can.
# The rules call constexpr functions of the standard library, such as std::get_if.
target_compile_options(dqn_cuda_module PRIVATE --expt-relaxed-constexpr
  --Werror=cross-execution-space-call)
set_target_properties(dqn_cuda_module PROPERTIES OUTPUT_NAME dqn_cuda
  INSTALL_RPATH "$ORIGIN;$<TARGET_FILE_DIR:CUDA::cublas>")
