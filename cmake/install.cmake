# What is installed takes the small libraries that it links along, so it needs only the C++ run time.
include(GNUInstallDirs)

function(dqn_install target destination private_folder)
  file(RELATIVE_PATH to_private "/${destination}" "/${private_folder}")
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${to_private}")
  install(TARGETS ${target} ${ARGN} RUNTIME_DEPENDENCY_SET linked LIBRARY DESTINATION ${destination})
  install(RUNTIME_DEPENDENCY_SET linked DESTINATION ${private_folder}
          PRE_INCLUDE_REGEXES "^lib(csv|fmt|hwy|lz4|tomlplusplus|z)[.]" PRE_EXCLUDE_REGEXES ".")
  if(TARGET dqn_cuda_module)
    install(TARGETS dqn_cuda_module LIBRARY DESTINATION ${private_folder})
  endif()
endfunction()

if(SKBUILD)
  return()
endif()

# dqn::dqn is everything but Atari, sweeps and the command. So it holds no GPL code.
set(parts base model backend env replay policy agent run)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:dqn_\\0>" OUTPUT_VARIABLE objects)
add_library(dqn_library SHARED ${objects})
target_link_libraries(dqn_library PRIVATE dqn_run)
set_target_properties(dqn_library PROPERTIES OUTPUT_NAME dqn EXPORT_NAME dqn
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(dqn_library INTERFACE cxx_std_23)
target_compile_definitions(dqn_library INTERFACE FMT_HEADER_ONLY=1)

set(headers "${CMAKE_INSTALL_INCLUDEDIR}")
target_include_directories(dqn_library INTERFACE $<INSTALL_INTERFACE:${headers}>)
target_include_directories(dqn_library SYSTEM INTERFACE $<INSTALL_INTERFACE:${headers}/dqn/external>)
dqn_install(dqn_library ${CMAKE_INSTALL_LIBDIR} ${CMAKE_INSTALL_LIBDIR}/dqn EXPORT dqn)
list(TRANSFORM parts PREPEND src/dqn/)
install(FILES src/dqn/dqn.h DESTINATION ${headers}/dqn)
install(DIRECTORY ${parts} DESTINATION ${headers}/dqn FILES_MATCHING PATTERN *.h
        PATTERN cpu EXCLUDE PATTERN json.h EXCLUDE)
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
install(DIRECTORY "${FMT_INCLUDE_DIR}/fmt" "${RANDOM123_INCLUDE_DIR}/Random123"
        DESTINATION ${headers}/dqn/external)
install(FILES "${XXHASH_INCLUDE_DIR}/xxhash.h" DESTINATION ${headers}/dqn/external)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(dqnConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT dqn NAMESPACE dqn:: FILE dqnConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/dqn)
install(FILES "${PROJECT_BINARY_DIR}/dqnConfigVersion.cmake"
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/dqn)
