set(Boost_USE_STATIC_LIBS ON)
pyhip_aot_require(library PYHIP_AOT_BOOST_CONTEXT libboost_context.a libboost-context-dev)
find_package(Boost 1.71 REQUIRED COMPONENTS context)

# The simulator's own tests link these objects.
add_library(pyhip_aot_sim_objects OBJECT
  architecture.cpp
  banks.cpp
  blackwell/descriptors.cpp
  blackwell/tensor_core.cpp
  blackwell/tensor_memory.cpp
  blackwell/unit.cpp
  driver.cpp
  formats.cpp
  global_memory.cpp
  hopper/tensor_map.cpp
  hopper/unit.cpp
  hopper/wgmma.cpp
  lds.cpp
  matrix_unit.cpp
  module.cpp
  ordering.cpp
  runner.cpp
  source/block.cpp
  source/hooks.cpp
  source/shared_variables.cpp
  stacks.cpp)
target_compile_features(pyhip_aot_sim_objects PUBLIC cxx_std_20)
target_include_directories(pyhip_aot_sim_objects PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/runtime)
target_link_libraries(pyhip_aot_sim_objects PUBLIC Boost::context ${CMAKE_DL_LIBS})
set_target_properties(pyhip_aot_sim_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
# Kernel tests spend their time here, in every build type, and in calls between these files.
target_compile_options(pyhip_aot_sim_objects PRIVATE -O3)
set_target_properties(pyhip_aot_sim_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(pyhip_aot_sim SHARED)
add_library(pyhip_aot::simulator ALIAS pyhip_aot_sim)
target_link_libraries(pyhip_aot_sim PRIVATE pyhip_aot_sim_objects)
target_link_options(pyhip_aot_sim PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
