# Three components: runtime (libraries and headers), tools, and kernels (the stock packages).
# The folders are fixed, and not GNUInstallDirs', because the tool finds its files from its own path.
include(CMakePackageConfigHelpers)
set(cmake_folder lib/cmake/pyhip_aot)
set(data_folder share/pyhip_aot)

set_target_properties(pyhip_aot_headers PROPERTIES EXPORT_NAME headers)
set_target_properties(pyhip_aot_shared PROPERTIES EXPORT_NAME shared)
install(TARGETS pyhip_aot pyhip_aot_shared pyhip_aot_headers EXPORT runtime
        COMPONENT runtime DESTINATION lib INCLUDES DESTINATION include)
install(EXPORT runtime NAMESPACE pyhip_aot:: FILE Runtime.cmake DESTINATION ${cmake_folder} COMPONENT runtime)
install(DIRECTORY ../include/pyhip_aot DESTINATION include COMPONENT runtime)
install(FILES ../LICENSE DESTINATION share/doc/pyhip-aot RENAME copyright COMPONENT runtime)

write_basic_package_version_file(pyhip_aot-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES pyhip_aot-config.cmake "${CMAKE_CURRENT_BINARY_DIR}/pyhip_aot-config-version.cmake"
              ../build_rules/AddPackage.cmake ../build_rules/Embed.cmake
              ../build_rules/embedded.c.in ../build_rules/embedded.h.in
        DESTINATION ${cmake_folder} COMPONENT runtime)

function(install_pkg_config name libraries)
  configure_file(pyhip_aot.pc.in ${name}.pc @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.pc" DESTINATION lib/pkgconfig COMPONENT runtime)
endfunction()
set(static_needs "-lzstd -ldl -lstdc++")
install_pkg_config(pyhip_aot "-L\${libdir} -lpyhip_aot")
# With both libraries in one folder -l takes the shared one, whatever --static says.
install_pkg_config(pyhip_aot-static "\${libdir}/libpyhip_aot.a ${static_needs}")

if(TARGET pyhip_aot_tool)
  set_target_properties(pyhip_aot_tool PROPERTIES EXPORT_NAME tool)
  set_target_properties(pyhip_aot_sim PROPERTIES EXPORT_NAME simulator)
  install(TARGETS pyhip_aot_tool pyhip_aot_sim EXPORT tools
          RUNTIME DESTINATION bin COMPONENT tools LIBRARY DESTINATION lib COMPONENT tools)
  install(TARGETS pyhip_aot_generate RUNTIME DESTINATION bin COMPONENT tools)
  install(EXPORT tools NAMESPACE pyhip_aot:: FILE Tools.cmake DESTINATION ${cmake_folder} COMPONENT tools)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/pyhip_aot/references" DESTINATION lib/pyhip_aot COMPONENT tools)
  install(DIRECTORY ../examples ../generators ../models ../peer_timer ../templates ../tuning_db
          DESTINATION ${data_folder} COMPONENT tools PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY ../docs/ DESTINATION share/doc/pyhip-aot COMPONENT tools)
endif()

foreach(package IN LISTS stock_packages)
  install(FILES "${PROJECT_BINARY_DIR}/${package}.pkg" DESTINATION ${data_folder} COMPONENT kernels)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/${package}.build/include/pyhip_aot" DESTINATION include
          COMPONENT kernels)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  include(Archives.cmake)
endif()
