add_executable(simulator_tests
  banks_test.cpp
  global_memory_test.cpp
  lds_test.cpp
  matrix_unit_test.cpp)
target_link_libraries(simulator_tests PRIVATE pyhip_aot_sim_objects pyhip_aot_test_main)
add_test(NAME simulator COMMAND simulator_tests)
