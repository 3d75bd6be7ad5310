# Run while the wheel is staged, with `built`, `interpreter` and `sources` set.
foreach(component IN ITEMS tools kernels)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" --install "${built}" --component ${component} --strip --prefix "${CMAKE_INSTALL_PREFIX}"
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endforeach()
file(REMOVE_RECURSE "${CMAKE_INSTALL_PREFIX}/include" "${CMAKE_INSTALL_PREFIX}/lib/cmake")

# The stock ops' type stubs come from the packages, through the module itself.
file(COPY "${sources}/pyhip_aot/" DESTINATION "${CMAKE_INSTALL_PREFIX}" PATTERN __pycache__ EXCLUDE)
execute_process(COMMAND "${interpreter}" -B -m pyhip_aot stubs
                WORKING_DIRECTORY "${CMAKE_INSTALL_PREFIX}/.." OUTPUT_FILE "${CMAKE_INSTALL_PREFIX}/ops.pyi"
                COMMAND_ERROR_IS_FATAL ANY)
