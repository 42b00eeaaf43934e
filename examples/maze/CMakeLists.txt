cmake_minimum_required(VERSION 4.4)
project(maze CXX)

find_package(dqn REQUIRED)
add_executable(maze maze.cc)
target_link_libraries(maze PRIVATE dqn::dqn)
