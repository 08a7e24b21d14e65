# The JavaScript package, in web/ of the build folder. tenon.js calls the C API of one of two
# WebAssembly modules, which differ only in whether they share their memory with threads.

set(package ${PROJECT_BINARY_DIR}/web)
set(functions
  TenonErrorMessage TenonErrorRelease TenonSessionInput TenonSessionOpenBytes TenonSessionOutput
  TenonSessionRelease TenonSessionRun TenonValueRelease TenonValueTensor TenonValueWrap calloc free)
list(TRANSFORM functions PREPEND _)
list(JOIN functions "," functions)

foreach(name tenon-wasm tenon-wasm-threads)
  add_executable(${name})
  tenon_link_whole(${name})
  target_link_options(${name} PRIVATE --no-entry -sEXPORTED_FUNCTIONS=${functions}
                      -sEXPORTED_RUNTIME_METHODS=wasmMemory -sFILESYSTEM=0 -sENVIRONMENT=web,worker,node)
  set_target_properties(${name} PROPERTIES SUFFIX .mjs RUNTIME_OUTPUT_DIRECTORY ${package})
  install(FILES ${package}/${name}.mjs ${package}/${name}.wasm DESTINATION web)
endforeach()
# A page's thread cannot wait for a worker to load, so the workers start with the module.
target_link_options(tenon-wasm-threads PRIVATE -pthread -sPTHREAD_POOL_SIZE=Module.workers)

configure_file(package.json ${package}/package.json @ONLY)
foreach(file heap.js tenon.d.ts tenon.js tensor.js)
  configure_file(${file} ${package}/${file} COPYONLY)
endforeach()
install(FILES ${package}/package.json heap.js tenon.d.ts tenon.js tensor.js DESTINATION web)
