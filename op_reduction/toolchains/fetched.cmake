# tenon_find_fetched(RESULT TARGET PART) sets RESULT to the folder with a target's `sources` or its
# `compiler`, which `tenon reduce fetch` has made.
#
# A toolchain file that sets TENON_PORT_SOURCES has its libraries built from source. One that also sets
# TENON_PORT to its name has neither GNU's linker nor glibc.
function(tenon_find_fetched result target part)
  set(cache $ENV{HOME}/.cache)
  if(DEFINED ENV{XDG_CACHE_HOME})
    set(cache $ENV{XDG_CACHE_HOME})
  endif()
  set(folder ${cache}/tenon/ports/${target}/${part})
  if(NOT EXISTS ${folder}/.complete)
    message(FATAL_ERROR
      "The tools for ${target} are missing. Run:\n tenon reduce fetch --toolchain ${target}")
  endif()
  file(REAL_PATH ${folder} folder)
  set(${result} ${folder} PARENT_SCOPE)
endfunction()
