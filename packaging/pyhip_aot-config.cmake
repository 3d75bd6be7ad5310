# find_package(pyhip_aot [COMPONENTS runtime tools kernels]) gives:
#   pyhip_aot::pyhip_aot, pyhip_aot::shared   the static and the shared library (runtime)
#   pyhip_aot::tool, pyhip_aot::simulator     the program, and the driver for sim: devices (tools)
#   pyhip_aot_KERNELS_PKG, pyhip_aot_SIM_PKG  the paths of the stock packages (kernels)
#   pyhip_aot_add_package, pyhip_aot_embed
if(CMAKE_VERSION VERSION_LESS 3.25)
  set(pyhip_aot_FOUND FALSE)
  set(pyhip_aot_NOT_FOUND_MESSAGE "pyhip_aot needs CMake 3.25 or later")
  return()
endif()
cmake_policy(VERSION 3.25)

# This file may have been found through a link, as /lib is one on most systems.
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" pyhip_aot_CMAKE_DIR)

if(NOT TARGET pyhip_aot::pyhip_aot)
  include("${pyhip_aot_CMAKE_DIR}/Runtime.cmake")
  # This machine's zstd, not the one where pyhip_aot was built. A program in C needs the C++ runtime.
  find_library(PYHIP_AOT_ZSTD NAMES zstd libzstd.so.1)
  set_property(TARGET pyhip_aot::pyhip_aot APPEND PROPERTY INTERFACE_LINK_LIBRARIES
    "$<IF:$<BOOL:${PYHIP_AOT_ZSTD}>,${PYHIP_AOT_ZSTD},zstd>" "$<$<LINK_LANGUAGE:C>:stdc++>")
  include("${pyhip_aot_CMAKE_DIR}/Tools.cmake" OPTIONAL)
endif()
include("${pyhip_aot_CMAKE_DIR}/AddPackage.cmake")
include("${pyhip_aot_CMAKE_DIR}/Embed.cmake")

set(pyhip_aot_runtime_FOUND TRUE)
if(TARGET pyhip_aot::tool)
  set(pyhip_aot_tools_FOUND TRUE)
endif()
cmake_path(SET pyhip_aot_DATA_DIR NORMALIZE "${pyhip_aot_CMAKE_DIR}/../../../share/pyhip_aot")
if(EXISTS "${pyhip_aot_DATA_DIR}/kernels.pkg")
  set(pyhip_aot_KERNELS_PKG "${pyhip_aot_DATA_DIR}/kernels.pkg")
  set(pyhip_aot_kernels_FOUND TRUE)
endif()
if(EXISTS "${pyhip_aot_DATA_DIR}/sim.pkg")
  set(pyhip_aot_SIM_PKG "${pyhip_aot_DATA_DIR}/sim.pkg")
  set(pyhip_aot_kernels_FOUND TRUE)
endif()

foreach(pyhip_aot_component IN LISTS pyhip_aot_FIND_COMPONENTS)
  if(pyhip_aot_FIND_REQUIRED_${pyhip_aot_component} AND NOT pyhip_aot_${pyhip_aot_component}_FOUND)
    set(pyhip_aot_FOUND FALSE)
    set(pyhip_aot_NOT_FOUND_MESSAGE
        "the component ${pyhip_aot_component} is not installed; a full install has runtime, tools and kernels")
  endif()
endforeach()
