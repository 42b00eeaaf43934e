# Compiles the TOML files that match `pattern` into `target`, so that the program needs no data
# folder. `#include "<name>.inc"` expands to a list of {file name without suffix, text} pairs.
function(dqn_embed target name pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(pairs "")
  foreach(file IN LISTS files)
    get_filename_component(stem "${file}" NAME_WE)
    file(READ "${file}" text)
    string(APPEND pairs "{\"${stem}\", R\"toml(${text})toml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "embedded/${name}.inc" CONTENT "@pairs@" @ONLY)
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/embedded")
endfunction()
