# Builds inside pyhip-aot's tree, or by itself against an installed one that has every op.
cmake_minimum_required(VERSION 3.25)
project(decoder LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(pyhip_aot 0.1 REQUIRED)
endif()
find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)

add_executable(decoder config.cpp gpu.cpp layer.cpp main.cpp memory.cpp)
target_compile_features(decoder PRIVATE cxx_std_20)
target_link_libraries(decoder PRIVATE pyhip_aot::pyhip_aot nlohmann_json::nlohmann_json Threads::Threads
                                      ${CMAKE_DL_LIBS})
set_target_properties(decoder PROPERTIES UNITY_BUILD ON BUILD_RPATH "$ORIGIN/../lib")
