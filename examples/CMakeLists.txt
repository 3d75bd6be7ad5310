add_executable(example_gemm gemm.cpp)
target_link_libraries(example_gemm PRIVATE pyhip_aot::pyhip_aot)
set_target_properties(example_gemm PROPERTIES BUILD_RPATH "$ORIGIN/../lib")

add_executable(example_gemm_c gemm.c)
target_link_libraries(example_gemm_c PRIVATE pyhip_aot::shared)

add_subdirectory(own_kernel)

# It includes the typed headers of a dozen ops.
if(NOT PYHIP_AOT_OPS)
  add_subdirectory(decoder)
  target_compile_options(decoder PRIVATE $<$<CONFIG:Release>:-O1>)  # as for the tool
  list(GET stock_packages 0 package)
  target_link_libraries(decoder PRIVATE ${package}_headers)
endif()
