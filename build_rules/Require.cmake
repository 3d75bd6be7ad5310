# pyhip_aot_require(path|library|program VARIABLE FILE DEBIAN_PACKAGE) finds a dependency, or names it.
function(pyhip_aot_require kind variable file package)
  cmake_language(CALL find_${kind} ${variable} ${file})
  if(NOT ${variable})
    message(FATAL_ERROR "${file} was not found; on Debian, install ${package}")
  endif()
endfunction()
