# Most of the time that a small file takes to compile goes into the standard headers, and into
# templates that its neighbours instantiate too. So the files of a folder are compiled together, as
# a unity build. Names that are private to a file must therefore differ from its neighbours'.

# tenon_compile_together(TARGET [MOST_FILES N] [JOIN FOLDER...]) joins the target's sources, folder
# by folder. The subfolders after JOIN are too small for a translation unit each, so they count as
# one folder. A source stays apart if it has SKIP_UNITY_BUILD_INCLUSION or its own compile options.
function(tenon_compile_together target)
  if(NOT TENON_UNITY_BUILD)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "MOST_FILES" "JOIN")
  list(TRANSFORM _JOIN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  if(NOT _MOST_FILES)
    # Larger groups would leave processors idle, and make a change to one file slow to compile.
    set(_MOST_FILES 16)
  endif()
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^$].*[.]cc$")
  list(REMOVE_DUPLICATES sources)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    get_property(stays_apart SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION)
    if(stays_apart)
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    if(folder IN_LIST _JOIN)
      set(folder ${CMAKE_CURRENT_SOURCE_DIR}/joined)
    endif()
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND folders ${folder})
    list(APPEND in_${folder} ${source})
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
