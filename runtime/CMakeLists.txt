pyhip_aot_require(program PYHIP_AOT_FLATC flatc flatbuffers-compiler)
pyhip_aot_require(path PYHIP_AOT_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h libflatbuffers-dev)
pyhip_aot_require(path PYHIP_AOT_XXHASH_INCLUDE xxhash.h libxxhash-dev)
pyhip_aot_require(path PYHIP_AOT_ZSTD_INCLUDE zstd.h libzstd-dev)
pyhip_aot_require(library PYHIP_AOT_ZSTD zstd libzstd-dev)

add_library(pyhip_aot_headers INTERFACE)
add_library(pyhip_aot::headers ALIAS pyhip_aot_headers)
target_include_directories(pyhip_aot_headers INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")

add_custom_command(
  OUTPUT format_generated.h
  COMMAND "${PYHIP_AOT_FLATC}" --cpp --scoped-enums --gen-object-api -o "${CMAKE_CURRENT_BINARY_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/package/format.fbs"
  DEPENDS package/format.fbs
  VERBATIM)

pyhip_aot_read_targets(names rows)
configure_file(stock_targets.h.in stock_targets.h @ONLY)

# What the runtime's own headers need, for the tools and tests that use them.
add_library(pyhip_aot_internals INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/format_generated.h")
target_include_directories(pyhip_aot_internals INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(pyhip_aot_internals SYSTEM INTERFACE
  "${CMAKE_CURRENT_BINARY_DIR}" "${PYHIP_AOT_FLATBUFFERS_INCLUDE}" "${PYHIP_AOT_XXHASH_INCLUDE}"
  "${PYHIP_AOT_ZSTD_INCLUDE}")
target_link_libraries(pyhip_aot_internals INTERFACE pyhip_aot_headers)

add_library(pyhip_aot_objects OBJECT
  c_api.cpp
  describe.cpp
  device.cpp
  op.cpp
  problem.cpp
  program.cpp
  drivers/cuda_driver.cpp
  drivers/driver.cpp
  drivers/hip_driver.cpp
  drivers/library.cpp
  launch/kernel_loader.cpp
  launch/launcher.cpp
  package/checksum.cpp
  package/index_faults.cpp
  package/package.cpp
  package/section.cpp
  package/storage.cpp
  select/miss_log.cpp
  select/miss_reporter.cpp
  select/row_tree.cpp
  select/selector.cpp
  weights/int4.cpp
  weights/quantize.cpp
  weights/shuffle.cpp)
target_link_libraries(pyhip_aot_objects PRIVATE pyhip_aot_internals)
target_compile_definitions(pyhip_aot_objects PRIVATE PYHIP_AOT_VERSION="${PROJECT_VERSION}")
target_compile_options(pyhip_aot_objects PRIVATE -ffunction-sections -fdata-sections $<$<CONFIG:Release>:-O2>)

# These run once for a package or a device, so their size matters more than their speed.
set_source_files_properties(describe.cpp device.cpp drivers/driver.cpp drivers/library.cpp
  package/index_faults.cpp package/package.cpp package/section.cpp
  package/storage.cpp select/miss_log.cpp select/miss_reporter.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

add_library(pyhip_aot STATIC $<TARGET_OBJECTS:pyhip_aot_objects>)
add_library(pyhip_aot_shared SHARED $<TARGET_OBJECTS:pyhip_aot_objects>)
add_library(pyhip_aot::pyhip_aot ALIAS pyhip_aot)
add_library(pyhip_aot::shared ALIAS pyhip_aot_shared)
# The run path is where the library looks for the simulator.
set_target_properties(pyhip_aot_shared PROPERTIES
  OUTPUT_NAME pyhip_aot SOVERSION 1 BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN")
target_link_options(pyhip_aot_shared PRIVATE "LINKER:--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
foreach(library IN ITEMS pyhip_aot pyhip_aot_shared)
  target_link_libraries(${library} PUBLIC pyhip_aot_headers
                        PRIVATE "$<BUILD_INTERFACE:${PYHIP_AOT_ZSTD}>" ${CMAKE_DL_LIBS})
endforeach()
