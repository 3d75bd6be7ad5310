include_guard()

# pyhip_aot_embed(TARGET PACKAGE [NAME name])
#
# Links a package into TARGET as read-only data. PACKAGE is a .pkg file, or a name given to
# pyhip_aot_add_package. TARGET may then include "NAME_pkg.h", and pass NAME_pkg and NAME_pkg_bytes
# to pyhip_aot_open_memory. NAME is the file's own, less its extension, unless said.
function(pyhip_aot_embed target package)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME" "")
  if(arg_UNPARSED_ARGUMENTS OR NOT TARGET ${target})
    message(FATAL_ERROR "usage: pyhip_aot_embed(TARGET PACKAGE [NAME name]), after TARGET is added")
  endif()
  set(file "${package}")
  if(TARGET "${package}")
    get_target_property(file ${package} PYHIP_AOT_PACKAGE)
    if(NOT file)
      message(FATAL_ERROR "pyhip_aot_embed: ${package} was not made by pyhip_aot_add_package")
    endif()
    add_dependencies(${target} ${package})
  endif()
  cmake_path(ABSOLUTE_PATH file)
  if(NOT arg_NAME)
    cmake_path(GET file STEM LAST_ONLY arg_NAME)
  endif()
  string(MAKE_C_IDENTIFIER "${arg_NAME}_pkg" symbol)

  # The path is a string of the assembler's, inside one of C's.
  string(REGEX REPLACE "([\\\"])" "\\\\\\\\\\\\\\1" quoted_file "${file}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.embedded")
  set(source "${folder}/${symbol}.cpp")
  if(CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
    set(source "${folder}/${symbol}.c")
  endif()
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.c.in" "${source}" @ONLY)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.h.in" "${folder}/${symbol}.h" @ONLY)
  target_sources(${target} PRIVATE "${source}")
  target_include_directories(${target} PRIVATE "${folder}")
  # Link-time optimisation does not see symbols that assembly defines.
  set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES
    OBJECT_DEPENDS "${file}" COMPILE_OPTIONS -fno-lto)
endfunction()
