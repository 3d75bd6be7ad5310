add_executable(example_gemm gemm.cpp)
target_link_libraries(example_gemm PRIVATE pyhip_aot::pyhip_aot)
set_target_properties(example_gemm PROPERTIES BUILD_RPATH "$ORIGIN/../lib")

add_executable(example_gemm_c gemm.c)
target_link_libraries(example_gemm_c PRIVATE pyhip_aot::shared)

add_subdirectory(own_kernel)
