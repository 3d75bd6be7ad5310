# Runs a model's calls through the runtime: `generate` a whole checkpoint, and `decoder` one layer.
add_library(pyhip_aot_inference STATIC
  checkpoint.cpp checkpoint_weights.cpp generation_config.cpp generator.cpp loader.cpp numbers.cpp paging.cpp
  program.cpp random_weights.cpp stored_module.cpp)
target_link_libraries(pyhip_aot_inference PUBLIC pyhip_aot_tools)
set_target_properties(pyhip_aot_inference PROPERTIES UNITY_BUILD ${PYHIP_AOT_UNITY} UNITY_BUILD_BATCH_SIZE 0)

function(add_model_program name)
  add_executable(pyhip_aot_${name} ${name}.cpp)
  target_link_libraries(pyhip_aot_${name} PRIVATE pyhip_aot_inference)
  set_target_properties(pyhip_aot_${name} PROPERTIES
    OUTPUT_NAME ${name} BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/../lib")
  add_dependencies(pyhip_aot_${name} pyhip_aot_sim)
endfunction()
add_model_program(generate)
if(PYHIP_AOT_TESTS)
  add_model_program(decoder)
endif()
