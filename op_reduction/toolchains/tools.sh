# The tools of `tenon reduce build`, for an installation that is away from the machine that built it.
#
#   tools.sh fetch native           downloads the compiler and libraries for this machine
#   tools.sh fetch libraries        downloads the libraries alone, and prints their folder
#   tools.sh fetch TARGET           downloads what aarch64, musl, windows or wasm needs
#   tools.sh cmake OWN ARGS...      runs the fetched CMake, or else the program OWN
set -euo pipefail

fail() {
  echo "tenon: $*" >&2
  exit 1
}

source "$(dirname "${BASH_SOURCE[0]}")/environments.sh"
source "$toolchains/ports.sh"
native=$(cached tools "$toolchains/native.yml")
libraries=$(cached libraries "$toolchains/libraries.yml")

# fetch_with_headers FILE PREFIX makes an environment that also has ONNX Runtime's headers.
fetch_with_headers() {
  local headers file=$toolchains/../../drop_in/headers.yml
  headers=$(cached onnxruntime "$file")
  once "$headers" create_environment "$file" "$headers"
  once "$2" create_environment "$1" "$2"
  ln -sfn "$headers" "$2/onnxruntime"
}

fetch_native() {
  fetch_with_headers "$toolchains/native.yml" "$native"
  echo "Reduced builds now use the tools in $native"
}

fetch_libraries() {
  fetch_with_headers "$toolchains/libraries.yml" "$libraries"
  echo "$libraries"
}

if [[ $1 == fetch ]]; then
  case $2 in
    aarch64 | musl | windows | wasm) fetch_port "$2" ;;
    *) "fetch_$2" ;;
  esac
elif [[ -e $native/.complete ]]; then
  PATH=$native/bin:$PATH TENON_TOOLS=$native TENON_TRIPLET=$triplet exec cmake "${@:3}"
else
  exec "${@:2}"
fi
