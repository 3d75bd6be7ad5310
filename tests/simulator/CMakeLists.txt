add_executable(simulator_tests
  banks_test.cpp
  global_memory_test.cpp
  lds_test.cpp
  matrix_unit_test.cpp)
target_link_libraries(simulator_tests PRIVATE pyhip_aot_sim_objects pyhip_aot_test_main)
add_test(NAME simulator COMMAND simulator_tests)

# The runtime as a shared library, through which tests/kernels drives the simulator from Python.
add_library(pyhip_aot_ctypes MODULE ctypes_runtime.cpp)
target_link_libraries(pyhip_aot_ctypes PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,pyhip_aot>" pyhip_aot_internals)
add_dependencies(pyhip_aot_ctypes pyhip_aot_sim)
