# The tools of `tenon reduce build`, for an installation that is away from the machine that built it.
#
#   tools.sh fetch native|aarch64   downloads the compiler and libraries, or a target's libraries
#   tools.sh cmake OWN ARGS...      runs the fetched CMake, or else the program OWN
set -euo pipefail

fail() {
  echo "tenon: $*" >&2
  exit 1
}

source "$(dirname "${BASH_SOURCE[0]}")/environments.sh"
native=$(cached tools "$toolchains/native.yml")

fetch_native() {
  local headers file=$toolchains/../../drop_in/headers.yml
  headers=$(cached onnxruntime "$file")
  once "$headers" create_environment "$file" "$headers"
  once "$native" create_environment "$toolchains/native.yml" "$native"
  ln -sfn "$headers" "$native/onnxruntime"
  echo "Reduced builds now use the tools in $native"
}

fetch_aarch64() {
  local host target file=$toolchains/aarch64.yml
  host=$(cached aarch64-host "$file")
  target=$(cached aarch64-target "$file")
  once "$host" create_environment "$file" "$host"
  once "$target" create_environment "$file" "$target" linux-aarch64
  mkdir -p "$cache/aarch64"
  ln -sfn "$host" "$cache/aarch64/host"
  ln -sfn "$target" "$cache/aarch64/target"
}

if [[ $1 == fetch ]]; then
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "the fetched tools are for Linux on x86-64"
  "fetch_$2"
elif [[ -e $native/.complete ]]; then
  PATH=$native/bin:$PATH TENON_TOOLS=$native exec cmake "${@:3}"
else
  exec "${@:2}"
fi
