# The wheel: the extension, and beside it the tools and stock packages as they would be installed.
cmake_minimum_required(VERSION 3.25)
project(pyhip_aot_wheel LANGUAGES C CXX)
include(../build_rules/Require.cmake)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(PYHIP_AOT_BUILT "" CACHE PATH "A finished build folder of the project, to use in place of a new one")
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)
pyhip_aot_require(library PYHIP_AOT_STATIC_ZSTD libzstd.a libzstd-dev)

if(PYHIP_AOT_BUILT)
  set(built "${PYHIP_AOT_BUILT}")
  set(runtime "${built}/lib/libpyhip_aot.a")
else()
  set(built "${CMAKE_CURRENT_BINARY_DIR}/project")
  set(runtime pyhip_aot)
  set(PYHIP_AOT_TARGETS "gfx942,gfx950,sm_90a" CACHE STRING "")  # all of them would pass 25 MB
  set(PYHIP_AOT_STOCK ON CACHE BOOL "")
  set(PYHIP_AOT_INSTALL ON CACHE BOOL "")
  set(PYHIP_AOT_PYTHON "${Python_EXECUTABLE}" CACHE FILEPATH "")
  add_subdirectory(.. "${built}")
endif()

# In nanobind's split mode one extension serves every Python from 3.10 on.
nanobind_add_module(_core BACKEND_MODULE nanobind_backend NOMINSIZE core.cpp launches.cpp)
target_compile_features(_core PRIVATE cxx_std_20)
target_include_directories(_core PRIVATE ../include)
target_link_libraries(_core PRIVATE "${runtime}" "${PYHIP_AOT_STATIC_ZSTD}" ${CMAKE_DL_LIBS})
# A RUNPATH would hide the interpreter's own path, and load the system's libstdc++ where conda's
# PyTorch needs a later one.
target_link_options(_core PRIVATE LINKER:--as-needed,--exclude-libs,ALL,--disable-new-dtags)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _core DESTINATION . COMPONENT python)

install(CODE "set(built [[${built}]])
              set(interpreter [[${Python_EXECUTABLE}]])
              set(sources [[${CMAKE_CURRENT_SOURCE_DIR}]])" COMPONENT python)
install(SCRIPT Bundle.cmake COMPONENT python)
