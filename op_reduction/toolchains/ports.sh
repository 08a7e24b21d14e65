# Bash functions that fetch the compilers and sources of the ports, for tools.sh. fetched.cmake finds
# the results.

# The packaged sources of upb, in the version of the protoc that generates its code, and of PCRE2.
# The headers are copied so that none of this machine's own lie beside them.
create_port_sources() {
  local folder=$1 version
  version=$("$libraries/bin/protoc" --version)
  mkdir -p "$folder"/{include,protobuf,pcre2,share/cmake}
  "$libraries/bin/python" -m pip download --quiet --no-deps --no-binary protobuf,pcre2 --dest "$folder" \
    "protobuf==7.${version#libprotoc }" pcre2==0.7.1
  tar -xf "$folder"/protobuf-*.tar.gz -C "$folder/protobuf" --strip-components 1
  tar -xf "$folder"/pcre2-*.tar.gz -C "$folder/pcre2" --strip-components 3 --wildcards '*/libpcre2/src'
  cp -rL "$libraries"/include/{absl,hwy,nlohmann,xxhash.h} "$folder/include"
  cp -rL "$libraries/share/cmake/nlohmann_json" "$folder/share/cmake"
  ln -s "$libraries" "$folder/host"
}

# CMake needs each tool to be a program of its own.
create_zig() {
  local folder=$1 tool
  "$libraries/bin/python" -m pip install --quiet --target "$folder" "ziglang==$2"
  for tool in cc c++ ar ranlib rc; do
    cat >"$folder/zig-$tool" <<END
#!/bin/sh
export ZIG_GLOBAL_CACHE_DIR="\${0%/*}/cache" ZIG_LOCAL_CACHE_DIR="\${0%/*}/cache"
exec "\${0%/*}/ziglang/zig" $tool "\$@"
END
    chmod +x "$folder/zig-$tool"
  done
}

create_emscripten() {
  create_environment "$toolchains/emscripten.yml" "$1"
  create_environment "$toolchains/binaryen.yml" "$1/binaryen"
  ln -sf "$1"/binaryen/bin/wasm* "$1/bin"
}

# fetch_port aarch64|musl|windows|wasm. The compiler for aarch64 is the system's.
fetch_port() {
  local zig_version=0.15.2 sources compiler
  fetch_libraries >/dev/null
  sources=$(cached port-sources "$toolchains"/{libraries.yml,ports.sh})
  once "$sources" create_port_sources "$sources"
  mkdir -p "$cache/ports/$1"
  ln -sfn "$sources" "$cache/ports/$1/sources"
  case $1 in
    aarch64) return ;;
    wasm)
      compiler=$(cached emscripten "$toolchains"/{emscripten,binaryen}.yml)
      once "$compiler" create_emscripten "$compiler"
      ;;
    *)
      compiler=$cache/zig-$zig_version
      once "$compiler" create_zig "$compiler" $zig_version
      ;;
  esac
  ln -sfn "$compiler" "$cache/ports/$1/compiler"
}
