cmake_minimum_required(VERSION 4.4)
project(dqn VERSION 0.1.0 LANGUAGES CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "dqn needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Name another with CXX.")
endif()

option(DQN_TESTS "Offer the target test_programs" ON)
option(DQN_CUDA "Build the CUDA module, if there is a compiler for it" ON)
set(DQN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(DQN_DEPS "${PROJECT_SOURCE_DIR}/build/deps" CACHE PATH "Where scripts/ put the libraries")
set(DQN_ROMS_DIR "${DQN_DEPS}/share/ale/roms" CACHE PATH "ROMs, unless ALE_ROMS_DIR is set")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH "${PROJECT_BINARY_DIR}")  # Where the CUDA module is looked for.
add_link_options(LINKER:--enable-new-dtags)  # LD_LIBRARY_PATH comes first, with any linker.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# A multiply-add is fused only where the code says so, so that all processors round alike.
set(flags -Wall -Wextra -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
if(DQN_SANITIZE)
  list(APPEND flags -fsanitize=${DQN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${DQN_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)

# One library for each folder of src/dqn. It may include only the parts that it names.
function(dqn_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/dqn/${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(dqn_${name} STATIC ${sources})
  target_include_directories(dqn_${name} PUBLIC src)
  target_link_libraries(dqn_${name} ${ARGN})
endfunction()

dqn_part(base PUBLIC fmt::fmt Threads::Threads dqn_header_libraries
              PRIVATE tomlplusplus::tomlplusplus)
dqn_part(model PUBLIC dqn_base)
dqn_part(backend PUBLIC dqn_model PRIVATE hwy::hwy ${CMAKE_DL_LIBS})
dqn_part(cuda PUBLIC dqn_model)
dqn_part(env PUBLIC dqn_base PRIVATE nlohmann_json::nlohmann_json)
dqn_part(replay PUBLIC dqn_base PRIVATE dqn_lz4)
dqn_part(atari PUBLIC dqn_env PRIVATE dqn_ale)
dqn_part(policy PUBLIC dqn_backend dqn_env PRIVATE nlohmann_json::nlohmann_json)
dqn_part(agent PUBLIC dqn_policy dqn_replay)
dqn_part(run PUBLIC dqn_agent PRIVATE nlohmann_json::nlohmann_json dqn_csv dqn_protozero)
dqn_part(sweep PUBLIC dqn_run PRIVATE nlohmann_json::nlohmann_json)
dqn_part(cli PUBLIC dqn_sweep dqn_atari PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(dqn src/dqn/cli/main.cc)
target_link_libraries(dqn PRIVATE dqn_cli)

target_compile_definitions(dqn_base PUBLIC DQN_VERSION="${PROJECT_VERSION}")
# These would be compiled and never chosen; SVE and RVV vectors cannot be members of a struct.
target_compile_definitions(dqn_backend PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
target_compile_definitions(dqn_atari PRIVATE DQN_ROMS_DIR="${DQN_ROMS_DIR}")
dqn_embed(dqn_agent protocols protocols/*.toml)
dqn_embed(dqn_run presets presets/*.toml)

include(cmake/cuda.cmake)
include(cmake/install.cmake)
add_subdirectory(python)
target_compile_definitions(dqn PRIVATE DQN_PYTHON="${Python_EXECUTABLE}")

if(DQN_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
