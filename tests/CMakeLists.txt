# Catch2 tests of the runtime, the tools and the simulator, and pytest files, all run through CTest.
find_package(Catch2 2 REQUIRED)
set(here "${CMAKE_CURRENT_BINARY_DIR}")

add_library(pyhip_aot_test_main INTERFACE)
target_compile_options(pyhip_aot_test_main INTERFACE -O0)
if(TARGET Catch2::Catch2WithMain)
  target_link_libraries(pyhip_aot_test_main INTERFACE Catch2::Catch2WithMain)
else()
  add_library(catch_main STATIC test_main.cpp)
  target_link_libraries(catch_main PUBLIC Catch2::Catch2)
  target_compile_options(catch_main PRIVATE -O0)
  target_link_libraries(pyhip_aot_test_main INTERFACE catch_main)
endif()

function(add_stand_in name folder file)
  add_library(${name} MODULE stand_ins/stand_in.cpp ${ARGN})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(${name} PROPERTIES
    PREFIX "" SUFFIX "" OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY "${here}/${folder}")
endfunction()
add_stand_in(stand_in_rocm6 rocm6 libamdhip64.so.6 stand_ins/hip.cpp)
add_stand_in(stand_in_rocm5 rocm5 libamdhip64.so.5 stand_ins/hip.cpp)
add_stand_in(stand_in_cuda cuda libcuda.so.1 stand_ins/cuda.cpp)
target_compile_definitions(stand_in_rocm5 PRIVATE STAND_IN_ROCM5)
add_library(failing_disk MODULE stand_ins/failing_disk.c)
set_target_properties(failing_disk PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${here}")

pyhip_aot_add_package(scale TARGETS gfx942 gfx1100 sim-gfx942 TEMPLATES fixtures/templates TUNING_DB fixtures/tuning_db)
pyhip_aot_add_references(scale "${CMAKE_CURRENT_SOURCE_DIR}/fixtures/templates" "${here}/references")

add_library(fuzz_targets STATIC fuzz/targets.cpp)
target_link_libraries(fuzz_targets PUBLIC pyhip_aot_tools)
target_compile_definitions(fuzz_targets PRIVATE PYHIP_AOT_SOURCE="${PROJECT_SOURCE_DIR}")
target_compile_options(fuzz_targets PRIVATE -O0)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")  # as in the fuzz preset
  add_executable(fuzz fuzz/main.cpp)
  target_link_libraries(fuzz PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

file(GLOB sources CONFIGURE_DEPENDS layout/*.cpp runtime/*.cpp tools/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE fuzz_targets pyhip_aot_tools pyhip_aot_test_main scale_headers)
target_compile_definitions(unit_tests PRIVATE
  PYHIP_AOT_BUILD="${PROJECT_BINARY_DIR}" PYHIP_AOT_SOURCE="${PROJECT_SOURCE_DIR}")
target_precompile_headers(unit_tests PRIVATE <catch2/catch.hpp> <filesystem> <format_generated.h>)
set_target_properties(unit_tests PROPERTIES BUILD_RPATH "$ORIGIN/../lib")
add_dependencies(unit_tests pyhip_aot_tool stand_in_rocm6 stand_in_rocm5 stand_in_cuda)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT_MODIFICATION "LD_LIBRARY_PATH=path_list_prepend:${here}/rocm5")

# Linked by the C compiler, with nothing but what the README says that a program needs.
add_executable(both_ops device/both_ops.c)
target_link_libraries(both_ops PRIVATE pyhip_aot::headers $<TARGET_FILE:pyhip_aot> zstd dl stdc++)
set_target_properties(both_ops PROPERTIES BUILD_RPATH "$ORIGIN/../lib")
add_dependencies(both_ops pyhip_aot)

add_executable(version_1_program compat/v1/program.c)
target_link_libraries(version_1_program PRIVATE pyhip_aot::shared)

add_subdirectory(reliability)
add_subdirectory(simulator)

function(can_run_tests result python)
  execute_process(COMMAND "${python}" -c "import jinja2, jsonschema, numpy, pytest" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(PYHIP_AOT_TEST_PYTHON python3 VALIDATOR can_run_tests)
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.py)
list(FILTER python_tests EXCLUDE REGEX "^(hopper|wheel)/")  # these need PyTorch, and the first an H100
foreach(file IN LISTS python_tests)
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name "${file}")
  add_test(NAME ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
           COMMAND "${PYHIP_AOT_TEST_PYTHON}" -B -m pytest -q -p no:cacheprovider "tests/${file}")
  # pytest exits with 5 from a file that is skipped whole.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "PYHIP_AOT_BUILD=${PROJECT_BINARY_DIR}" SKIP_RETURN_CODE 5)
endforeach()
foreach(part IN ITEMS install torch vllm)
  add_test(NAME wheel.${part} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/wheel/run" ${part})
  set_tests_properties(wheel.${part} PROPERTIES ENVIRONMENT "PYHIP_AOT_BUILD=${PROJECT_BINARY_DIR}" SKIP_RETURN_CODE 5 COST 100)
endforeach()
set_tests_properties(wheel.install PROPERTIES FIXTURES_SETUP wheel)
set_tests_properties(wheel.torch wheel.vllm PROPERTIES FIXTURES_REQUIRED wheel)
# The longest start first, so that no core idles at the end.
set_tests_properties(docs.pages kernels.counters kernels.layer_ops kernels.left_out_targets kernels.moe kernels.stock_kernels
                     kernels.wgmma_gemm models.judge own_kernels.own_kernels packaging.install PROPERTIES COST 100)
