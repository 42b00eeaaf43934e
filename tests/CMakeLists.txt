find_package(GTest REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_tests})
target_link_libraries(unit_tests PRIVATE dqn_run dqn_atari dqn_ale GTest::gmock GTest::gtest_main)

add_executable(probe programs/probe.cc)
target_link_libraries(probe PRIVATE dqn_run dqn_atari)

# It must build from the policy library alone.
add_executable(q_values programs/q_values.cc)
target_link_libraries(q_values PRIVATE dqn_policy)

# Found in place of the real module when its folder is in LD_LIBRARY_PATH.
add_library(cuda_on_host MODULE cuda/host_device.cc)
target_link_libraries(cuda_on_host PRIVATE dqn_cuda)
set_target_properties(cuda_on_host PROPERTIES OUTPUT_NAME dqn_cuda LIBRARY_OUTPUT_DIRECTORY cuda_on_host)

add_custom_target(test_programs DEPENDS unit_tests probe q_values cuda_on_host)

# So that it is linted. The tests build it against the installed library.
add_executable(maze ../examples/maze/maze.cc)
target_link_libraries(maze PRIVATE dqn_run)

# Links only under the fuzz preset.
add_executable(fuzz_parsers fuzz/parsers.cc)
target_link_libraries(fuzz_parsers PRIVATE dqn_run dqn_atari -fsanitize=fuzzer)
