set(folders PYHIP_AOT_BUILD="${PROJECT_BINARY_DIR}" PYHIP_AOT_SOURCE="${PROJECT_SOURCE_DIR}")

add_executable(faults faults.cpp)
target_link_libraries(faults PRIVATE pyhip_aot)
target_link_options(faults PRIVATE LINKER:--wrap=dlsym)

# With the runtime compiled again, as one file, under ThreadSanitizer.
get_target_property(sources pyhip_aot_objects SOURCES)
list(FILTER sources INCLUDE REGEX "\\.cpp$")
# The two drivers use the same private names.
list(FILTER sources EXCLUDE REGEX "cuda_driver")
list(TRANSFORM sources REPLACE ".+" "#include \"runtime/\\0\"\n")
string(JOIN "" includes ${sources})
file(CONFIGURE OUTPUT whole_runtime.cpp CONTENT "${includes}")
add_executable(races races.cpp "${CMAKE_CURRENT_BINARY_DIR}/whole_runtime.cpp"
               "${PROJECT_SOURCE_DIR}/runtime/drivers/cuda_driver.cpp")
target_link_libraries(races PRIVATE pyhip_aot_internals "${PYHIP_AOT_ZSTD}" ${CMAKE_DL_LIBS})
target_compile_definitions(races PRIVATE PYHIP_AOT_VERSION="${PROJECT_VERSION}")
target_compile_options(races PRIVATE -fsanitize=thread -g1)
target_link_options(races PRIVATE -fsanitize=thread)

foreach(program IN ITEMS faults races)
  target_include_directories(${program} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(${program} PRIVATE ${folders})
  target_compile_options(${program} PRIVATE -O0)
  add_dependencies(${program} stand_in_rocm6 stand_in_cuda)
endforeach()
add_test(NAME reliability.faults COMMAND faults)

# Older sanitizers cannot start under the wide address randomisation of newer kernels.
execute_process(COMMAND setarch -R true RESULT_VARIABLE is_refused OUTPUT_QUIET ERROR_QUIET)
if(NOT is_refused)
  set(unrandomised setarch -R)
endif()
add_test(NAME reliability.races COMMAND ${unrandomised} $<TARGET_FILE:races>)
