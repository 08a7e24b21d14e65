# Most of the time that a small file takes to compile goes into the standard headers, and into
# templates that its neighbours instantiate too. So the files of a folder are compiled together, as
# a unity build. Names that are private to a file must therefore differ from its neighbours'.

# tenon_compile_together(TARGET [MOST_FILES N] [SKIP FOLDER]) joins the target's sources, folder by
# folder. CMake leaves out a source that has compile options of its own.
function(tenon_compile_together target)
  if(NOT TENON_UNITY_BUILD)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "MOST_FILES;SKIP" "")
  if(NOT _MOST_FILES)
    # Larger groups would leave processors idle, and make a change to one file slow to compile.
    set(_MOST_FILES 16)
  endif()
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^$].*[.]cc$")
  list(REMOVE_DUPLICATES sources)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    if(NOT folder STREQUAL "${_SKIP}")
      string(MAKE_C_IDENTIFIER ${folder} folder)
      list(APPEND folders ${folder})
      list(APPEND in_${folder} ${source})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    list(SORT in_${folder})
    list(LENGTH in_${folder} count)
    math(EXPR groups "(${count} + ${_MOST_FILES} - 1) / ${_MOST_FILES}")
    set(index 0)
    foreach(source IN LISTS in_${folder})
      math(EXPR group "${index} * ${groups} / ${count}")
      math(EXPR index "${index} + 1")
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${folder}_${group})
    endforeach()
  endforeach()
  # Relative paths let the compiler cache serve a checkout in another place.
  set_target_properties(${target} PROPERTIES
                        UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
endfunction()
