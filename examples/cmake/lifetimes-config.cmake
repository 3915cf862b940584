# What find_package(lifetimes) reads after an install.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/lifetimes-targets.cmake")
