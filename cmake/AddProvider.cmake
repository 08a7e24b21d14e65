# For Tenon's own providers, and installed for everyone else's.

# Exports the C API and nothing else, not even instances of the standard library's templates.
function(_tenon_export_c_only target)
  if(NOT WIN32)  # A DLL exports only what is marked.
    target_link_options(${target} PRIVATE
                        LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  endif()
endfunction()

# tenon_add_provider(NAME SOURCE...) makes the target tenon_NAME, which builds libtenon_NAME.so,
# or tenon_NAME.dll on Windows.
function(tenon_add_provider name)
  if(name IN_LIST tenon_linked_providers)  # Only within a standalone build.
    add_library(tenon_${name} OBJECT ${ARGN})
    target_compile_definitions(tenon_${name} PRIVATE TenonProviderEntry=tenon_provider_${name})
  else()
    add_library(tenon_${name} MODULE ${ARGN})
    _tenon_export_c_only(tenon_${name})
    if(WIN32)
      set_target_properties(tenon_${name} PROPERTIES PREFIX "")
    endif()
  endif()
  set_target_properties(tenon_${name} PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(tenon_${name} PRIVATE tenon::provider_sdk)
endfunction()
