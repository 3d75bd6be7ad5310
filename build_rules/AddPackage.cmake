include_guard()

set(PYHIP_AOT_CLANG "" CACHE STRING "The clang for AMD targets; empty to find one")
set(PYHIP_AOT_NVCC "" CACHE STRING "The nvcc for NVIDIA targets; empty to find one, none to skip them")
set(PYHIP_AOT_HIPCC "" CACHE STRING "The hipcc or amdclang++ for kernels with hip_headers; empty to find one")
set(PYHIP_AOT_COMPILER "" CACHE STRING "offline (clang and nvcc, the default) or rtc (hipRTC and NVRTC)")
set(PYHIP_AOT_PYTHON "" CACHE STRING "A Python with Jinja2; empty to find one")
set(PYHIP_AOT_LAUNCHER "" CACHE STRING "A program to run each kernel compiler through")

# pyhip_aot_add_package(NAME TARGETS target... [OPS op...] [TEMPLATES folder...] [TUNING_DB folder]
#                       [COMPILER offline|rtc] [HIPCC program])
#
# COMPILER and HIPCC default to PYHIP_AOT_COMPILER and PYHIP_AOT_HIPCC.
# Builds NAME.pkg in the current binary folder, and adds these CMake targets:
#   NAME           the package; its property PYHIP_AOT_PACKAGE is the file's path
#   NAME-<target>  rebuilds one of its targets (sim-gfx950 gives NAME-gfx950 too)
#   NAME_headers   link it for the typed op headers, <pyhip_aot/ops/OP.hpp>
function(pyhip_aot_add_package name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TUNING_DB;COMPILER;HIPCC" "TARGETS;OPS;TEMPLATES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_TARGETS)
    message(FATAL_ERROR "usage: pyhip_aot_add_package(NAME TARGETS target... [OPS op...] "
                        "[TEMPLATES folder...] [TUNING_DB folder] [COMPILER offline|rtc] [HIPCC program])")
  endif()

  if(NOT TARGET pyhip_aot::tool)
    message(FATAL_ERROR "pyhip_aot_add_package needs the pyhip-aot program, and this pyhip_aot is the "
                        "runtime alone; install its tools too, or turn PYHIP_AOT_RUNTIME_ONLY off")
  endif()

  set(package "${CMAKE_CURRENT_BINARY_DIR}/${name}.pkg")
  set(work_dir "${CMAKE_CURRENT_BINARY_DIR}/${name}.build")
  set(build pyhip_aot::tool build --skip-nvidia-without-nvcc --target ${arg_TARGETS}
            --work-dir "${work_dir}" -o "${package}")
  string(REGEX MATCHALL "[^;, ]+" ops "${arg_OPS}")
  if(ops)
    list(APPEND build --op ${ops})
  endif()
  foreach(folder IN LISTS arg_TEMPLATES)
    cmake_path(ABSOLUTE_PATH folder)
    list(APPEND build --templates "${folder}")
  endforeach()
  if(arg_TUNING_DB)
    cmake_path(ABSOLUTE_PATH arg_TUNING_DB)
    list(APPEND build --db "${arg_TUNING_DB}")
  endif()
  foreach(program IN ITEMS clang nvcc hipcc compiler python launcher)
    string(TOUPPER "${program}" keyword)
    set(setting PYHIP_AOT_${keyword})
    if(DEFINED arg_${keyword})
      set(setting arg_${keyword})
    endif()
    if(NOT "${${setting}}" STREQUAL "")
      list(JOIN ${setting} " " words)
      list(APPEND build --${program} "${words}")
    endif()
  endforeach()

  # The inner Ninja knows what is out of date. It shares no jobs with this one, so it gets the
  # terminal, which also keeps two packages from building at once.
  add_custom_target(${name} ALL COMMAND ${build} BYPRODUCTS "${package}" USES_TERMINAL VERBATIM
                    COMMENT "Building ${name}.pkg")
  set_target_properties(${name} PROPERTIES PYHIP_AOT_PACKAGE "${package}")
  foreach(target IN LISTS arg_TARGETS)
    string(REGEX REPLACE "^sim-" "" architecture ${target})
    if(architecture IN_LIST arg_TARGETS)
      set(architecture ${target})
    endif()
    add_custom_target(${name}-${architecture} COMMAND ${build} --only ${target} USES_TERMINAL VERBATIM
                      COMMENT "Building ${target} of ${name}.pkg")
  endforeach()

  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers INTERFACE "${work_dir}/include")
  add_dependencies(${name}_headers ${name})
endfunction()

# Builds each <op>/reference.cpp under `templates` as <op>.so in `output`, as dependencies of `target`.
function(pyhip_aot_add_references target templates output)
  file(GLOB sources CONFIGURE_DEPENDS "${templates}/*/reference.cpp")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME op)
    set(plugin ${target}_reference_${op})
    add_library(${plugin} MODULE "${source}")
    target_link_libraries(${plugin} PRIVATE pyhip_aot::headers)
    target_compile_features(${plugin} PRIVATE cxx_std_20)
    set_target_properties(${plugin} PROPERTIES PREFIX "" OUTPUT_NAME ${op} LIBRARY_OUTPUT_DIRECTORY "${output}")
    add_dependencies(${target} ${plugin})
  endforeach()
endfunction()
