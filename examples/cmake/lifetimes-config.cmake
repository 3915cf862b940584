# What find_package(lifetimes) reads. A component is a header's name; the one target has all four.
foreach(lifetimes_component IN LISTS lifetimes_FIND_COMPONENTS)
  if(lifetimes_component MATCHES "^(arena|pool|handle|assetcache)$")
    set(lifetimes_${lifetimes_component}_FOUND TRUE)
  elseif(lifetimes_FIND_REQUIRED_${lifetimes_component})
    set(lifetimes_FOUND FALSE)
    set(lifetimes_NOT_FOUND_MESSAGE
        "It has no component ${lifetimes_component}, only arena, pool, handle and assetcache.")
    return()
  endif()
endforeach()

include(CMakeFindDependencyMacro)
find_dependency(Threads)
if(NOT TARGET lifetimes::lifetimes) # a game may vendor the headers, and find an engine that does
  include("${CMAKE_CURRENT_LIST_DIR}/lifetimes-targets.cmake")
endif()
