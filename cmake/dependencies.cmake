# `make` has fetched the libraries by now. pip has not, unless it builds where make has been.
if(SKBUILD AND NOT EXISTS "${DQN_DEPS}/.ale")
  set(DQN_DEPS "${PROJECT_BINARY_DIR}/deps")
  foreach(script fetch_libraries build_ale)
    execute_process(
      COMMAND "${CMAKE_COMMAND}" -E env --unset=PYTHONPATH "PYTHON=${Python_EXECUTABLE}"
              bash "${PROJECT_SOURCE_DIR}/scripts/${script}.sh" "${DQN_DEPS}"
      COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endif()

# The libraries that scripts/ fetched come first, then the system's.
list(PREPEND CMAKE_PREFIX_PATH "${DQN_DEPS}" "${DQN_DEPS}/usr")

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(ale REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

# These install no CMake package.
find_path(ALE_INCLUDE_DIR ale/ale_interface.hpp REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(LZ4_INCLUDE_DIR lz4.h REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(dqn_ale INTERFACE)
target_include_directories(dqn_ale SYSTEM INTERFACE ${ALE_INCLUDE_DIR})
target_link_libraries(dqn_ale INTERFACE ale::ale-lib)

add_library(dqn_csv INTERFACE)
target_include_directories(dqn_csv SYSTEM INTERFACE ${CSV_INCLUDE_DIR})
target_link_libraries(dqn_csv INTERFACE ${CSV_LIBRARY})

add_library(dqn_lz4 INTERFACE)
target_include_directories(dqn_lz4 SYSTEM INTERFACE ${LZ4_INCLUDE_DIR})
target_link_libraries(dqn_lz4 INTERFACE ${LZ4_LIBRARY})

add_library(dqn_protozero INTERFACE)
target_include_directories(dqn_protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})

add_library(dqn_header_libraries INTERFACE)
target_include_directories(dqn_header_libraries SYSTEM INTERFACE
  ${RANDOM123_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
