# Gives the target lifetimes::lifetimes: the four headers' folder, and threads. Nothing is compiled
# here, so define the *_IMPLEMENTATION macros in one file of your own.
#
#   FetchContent_Declare(lifetimes GIT_REPOSITORY <url> GIT_TAG main SOURCE_SUBDIR examples/cmake)
#   add_subdirectory(lifetimes/examples/cmake)
#   find_package(lifetimes 1.2 REQUIRED)      after an install, which also gives lifetimes.pc:
#
#   cmake -S examples/cmake -B build && cmake --install build --prefix /usr/local
#
# An engine that vendors the headers, and is a package itself, puts find_dependency(lifetimes) in
# its config file.
#
#   For its install(EXPORT), it does set(LIFETIMES_INSTALL ON) before add_subdirectory. This package
#   is then installed beside its own.
#   Its export(EXPORT) needs no option. This package is also in ${lifetimes_BINARY_DIR}, so a game
#   that uses the engine's build tree sets lifetimes_DIR to that.
cmake_minimum_required(VERSION 3.15...3.31)

get_filename_component(headers "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
file(STRINGS "${headers}/arena.h" first_line LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${first_line}")
# With a VERSION here, a game that has none would take ours as its own.
project(lifetimes LANGUAGES C)

find_package(Threads REQUIRED)
add_library(lifetimes INTERFACE)
add_library(lifetimes::lifetimes ALIAS lifetimes)
target_include_directories(lifetimes INTERFACE "$<BUILD_INTERFACE:${headers}>")
target_link_libraries(lifetimes INTERFACE Threads::Threads)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(lifetimes-config-version.cmake VERSION ${version}
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
configure_file(lifetimes-config.cmake lifetimes-config.cmake COPYONLY)
export(TARGETS lifetimes NAMESPACE lifetimes:: FILE lifetimes-targets.cmake)

# A game that only builds with the headers does not want them in its own install.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(LIFETIMES_INSTALL "Install the headers and their package files" ${is_top_level})
if(NOT LIFETIMES_INSTALL)
  return()
endif()

get_directory_property(excluded EXCLUDE_FROM_ALL)
if(excluded)
  message(WARNING "LIFETIMES_INSTALL is on, but EXCLUDE_FROM_ALL keeps lifetimes out of the install")
endif()

include(GNUInstallDirs)
set(include_dir "${CMAKE_INSTALL_INCLUDEDIR}/lifetimes") # names like pool.h need a folder
set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/lifetimes")

install(FILES "${headers}/arena.h" "${headers}/pool.h" "${headers}/handle.h"
              "${headers}/assetcache.h" DESTINATION "${include_dir}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/lifetimes")

install(TARGETS lifetimes EXPORT lifetimes INCLUDES DESTINATION "${include_dir}")
install(EXPORT lifetimes NAMESPACE lifetimes:: FILE lifetimes-targets.cmake
        DESTINATION "${package_dir}")
install(FILES lifetimes-config.cmake "${PROJECT_BINARY_DIR}/lifetimes-config-version.cmake"
        DESTINATION "${package_dir}")

# The .pc file finds the headers from its own place, so the prefix may be chosen or moved later.
file(RELATIVE_PATH from_pc_to_headers "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}/lifetimes")
if(CMAKE_USE_PTHREADS_INIT)
  set(thread_flag -pthread)
endif()
configure_file(lifetimes.pc.in lifetimes.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/lifetimes.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")
