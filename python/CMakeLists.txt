# pip installs the package. `make` lays it out in build/python, where build/venv finds it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
set(Python_EXECUTABLE "${Python_EXECUTABLE}" PARENT_SCOPE)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir ERROR_QUIET
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT SKBUILD AND NOT (Python_Development.Module_FOUND AND nanobind_ROOT))
  message(WARNING "Without Python's headers and nanobind, the Python package is left out.")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_core PRIVATE dqn_cli)

if(SKBUILD)
  dqn_install(_core dqn dqn/lib)
  add_custom_target(python_package DEPENDS _core $<TARGET_NAME_IF_EXISTS:dqn_cuda_module>)
  return()
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/dqn")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/dqn" dqn/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/dqn/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()
