# What the toolchain files of the ports share. Each sets TENON_PORT to its name first. This finds the
# folders that `tenon reduce fetch` has made for it.

if(DEFINED ENV{XDG_CACHE_HOME})
  set(tenon_port_tools $ENV{XDG_CACHE_HOME}/tenon/ports/${TENON_PORT})
else()
  set(tenon_port_tools $ENV{HOME}/.cache/tenon/ports/${TENON_PORT})
endif()
if(NOT EXISTS ${tenon_port_tools}/sources/.complete OR NOT EXISTS ${tenon_port_tools}/compiler/.complete)
  message(FATAL_ERROR
    "The tools for ${TENON_PORT} are missing. Run:\n tenon reduce fetch --toolchain ${TENON_PORT}")
endif()
file(REAL_PATH ${tenon_port_tools}/sources TENON_PORT_SOURCES)
file(REAL_PATH ${tenon_port_tools}/compiler tenon_port_compiler)
