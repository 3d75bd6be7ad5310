# A project with a kernel of its own; docs/adding-an-op.md walks through it.
cmake_minimum_required(VERSION 3.25)
project(own_kernel LANGUAGES CXX)

if(NOT TARGET pyhip_aot::pyhip_aot)
  find_package(pyhip_aot REQUIRED)
endif()

pyhip_aot_add_package(row_norm TARGETS gfx942 sm_90a TEMPLATES templates TUNING_DB tuning_db)
pyhip_aot_add_references(row_norm "${CMAKE_CURRENT_SOURCE_DIR}/templates" "${CMAKE_CURRENT_BINARY_DIR}/references")

add_executable(example_own_kernel main.cpp)
target_link_libraries(example_own_kernel PRIVATE pyhip_aot::pyhip_aot row_norm_headers)
