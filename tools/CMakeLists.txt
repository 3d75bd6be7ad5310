# All are headers or static, so that the tool can be copied to a machine without them.
pyhip_aot_require(path PYHIP_AOT_CLI11_INCLUDE CLI/CLI.hpp libcli11-dev)
pyhip_aot_require(path PYHIP_AOT_FMT_INCLUDE fmt/format.h libfmt-dev)
pyhip_aot_require(path PYHIP_AOT_JSON_INCLUDE nlohmann/json.hpp nlohmann-json3-dev)
pyhip_aot_require(path PYHIP_AOT_TOML_INCLUDE toml++/toml.h libtomlplusplus-dev)
pyhip_aot_require(path PYHIP_AOT_CSV_INCLUDE csv.h libcsv-dev)
pyhip_aot_require(library PYHIP_AOT_CSV_LIBRARY libcsv.a libcsv-dev)
pyhip_aot_require(library PYHIP_AOT_STATIC_ZSTD libzstd.a libzstd-dev)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(pyhip_aot_tools STATIC ${sources})
target_link_libraries(pyhip_aot_tools PUBLIC pyhip_aot pyhip_aot_internals Threads::Threads
  "${PYHIP_AOT_CSV_LIBRARY}")
# This comes before the shared zstd that the runtime brings, which is then dropped.
target_link_options(pyhip_aot_tools INTERFACE
  "LINKER:--whole-archive,${PYHIP_AOT_STATIC_ZSTD},--no-whole-archive,--as-needed")
target_include_directories(pyhip_aot_tools SYSTEM PUBLIC
  "${PYHIP_AOT_CLI11_INCLUDE}" "${PYHIP_AOT_FMT_INCLUDE}" "${PYHIP_AOT_JSON_INCLUDE}"
  "${PYHIP_AOT_TOML_INCLUDE}" "${PYHIP_AOT_CSV_INCLUDE}")
# `layout` runs the kernels' own layout algebra, and the simulator's model of the banks.
target_include_directories(pyhip_aot_tools PUBLIC "${PROJECT_SOURCE_DIR}/templates")
target_sources(pyhip_aot_tools PRIVATE ../simulator/architecture.cpp ../simulator/banks.cpp)
target_precompile_headers(pyhip_aot_tools PRIVATE
  <algorithm> <filesystem> <functional> <list> <map> <set> <variant> <fmt/core.h> <format_generated.h>)
# Compiling each folder as one file quarters the time of a first build, and slows every later one.
# A folder's private names must therefore differ.
set_target_properties(pyhip_aot_tools PROPERTIES UNITY_BUILD ${PYHIP_AOT_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
endforeach()
target_compile_options(pyhip_aot_tools PUBLIC $<$<CONFIG:Release>:-O1>)
# GCC would spend a tenth of its time on these collecting garbage. This lets it grow to 1 GiB first.
target_compile_options(pyhip_aot_tools PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>)

add_executable(pyhip_aot_tool main.cpp)
add_executable(pyhip_aot::tool ALIAS pyhip_aot_tool)
target_link_libraries(pyhip_aot_tool PRIVATE pyhip_aot_tools)
set_target_properties(pyhip_aot_tool PROPERTIES
  OUTPUT_NAME pyhip-aot BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/../lib")
add_dependencies(pyhip_aot_tool pyhip_aot_sim)
pyhip_aot_add_references(pyhip_aot_tool "${PROJECT_SOURCE_DIR}/templates"
                         "${PROJECT_BINARY_DIR}/lib/pyhip_aot/references")
# The stock references spend a third of their compile time in one header, so they share it precompiled.
get_directory_property(references BUILDSYSTEM_TARGETS)
list(FILTER references INCLUDE REGEX "^pyhip_aot_tool_reference_")
set_target_properties(${references} PROPERTIES DEFINE_SYMBOL "")
list(POP_FRONT references first_reference)
target_precompile_headers(${first_reference} PRIVATE <pyhip_aot/reference_tensor.hpp>)
foreach(reference IN LISTS references)
  target_precompile_headers(${reference} REUSE_FROM ${first_reference})
endforeach()

# The tool finds its data under ../share, in the build tree as in an installed one.
set(share "${PROJECT_BINARY_DIR}/share/pyhip_aot")
file(MAKE_DIRECTORY "${share}")
file(REAL_PATH "${share}" real_share)
file(REAL_PATH "${PROJECT_SOURCE_DIR}" real_source)
foreach(folder IN ITEMS generators models peer_timer templates tuning_db)
  file(RELATIVE_PATH source "${real_share}" "${real_source}/${folder}")
  file(CREATE_LINK "${source}" "${share}/${folder}" SYMBOLIC)
endforeach()
