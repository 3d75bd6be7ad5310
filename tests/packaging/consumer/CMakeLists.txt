# A user's project. It takes pyhip_aot from REPOSITORY if that is set, and else from an install.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C)
if(REPOSITORY OR FIXTURES)
  enable_language(CXX)
endif()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(pyhip_aot GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(pyhip_aot)
else()
  find_package(pyhip_aot 0.1 REQUIRED ${COMPONENTS})
endif()

add_executable(with_static scale.c)
target_link_libraries(with_static PRIVATE pyhip_aot::pyhip_aot)

add_executable(with_shared scale.c)
target_link_libraries(with_shared PRIVATE pyhip_aot::shared)

# This links only if the static library is position independent.
add_library(plugin MODULE scale.c)
target_link_libraries(plugin PRIVATE pyhip_aot::pyhip_aot)
target_link_options(plugin PRIVATE LINKER:--no-undefined LINKER:-z,text)

add_executable(embedded scale.c)
target_link_libraries(embedded PRIVATE pyhip_aot::pyhip_aot)
target_compile_definitions(embedded PRIVATE EMBEDDED)
pyhip_aot_embed(embedded scale.pkg)

if(FIXTURES)
  pyhip_aot_add_package(own TARGETS sim-gfx942 TEMPLATES "${FIXTURES}/templates" TUNING_DB "${FIXTURES}/tuning_db")
  add_executable(typed typed.cpp)
  target_compile_features(typed PRIVATE cxx_std_20)
  target_link_libraries(typed PRIVATE pyhip_aot::pyhip_aot pyhip_aot::simulator own_headers)
  pyhip_aot_embed(typed own)
endif()
