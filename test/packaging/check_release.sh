#!/usr/bin/env bash
# Checks what `tools/dev wheel` and `tools/dev package` have put into dist/, and that pip can build the
# last commit with only the system's compiler.
# Usage: check_release.sh PYTHON_3_10
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
"$root/test/packaging/check_wheel.sh" "$root"/dist/tenon_rt-*-cp310-*manylinux_2_28*.whl "$1"

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

tar -xf "$root"/dist/tenon-*.tar.gz --strip-components 1
ls licenses/protobuf.txt
bin/tenon bench "$root/examples/digits/digits.onnx" --runs 1 -p blas -p dnnl >/dev/null
# These versions of symbols are newer than those of a system with glibc 2.28.
newer='GLIBC_2\.(29|[3-9][0-9])|GLIBCXX_3\.4\.(2[5-9]|[3-9][0-9])|GCC_([89]|[1-9][0-9])\.'
if find bin lib -type f \( -path 'bin/*' -o -name '*.so*' \) ! -name '*dnnl*' ! -name '*cxxabi*' \
  -exec objdump -p {} + | grep -E "$newer"; then
  echo "The archive needs those newer symbols." >&2
  exit 1
fi

python3 -m venv venv
env -u CC -u CXX -u CMAKE_PREFIX_PATH -u CMAKE_INCLUDE_PATH -u CMAKE_C_COMPILER_LAUNCHER \
  -u CMAKE_CXX_COMPILER_LAUNCHER PATH=/usr/local/bin:/usr/bin:/bin venv/bin/pip install --quiet "git+file://$root"
venv/bin/python -c 'import sys, tenon
session = tenon.InferenceSession(sys.argv[1])
assert session.run(None, {"pixels": [[[0] * 3 + [16] * 2 + [0] * 3] * 8]})[0].argmax() == 1' \
  "$root/examples/digits/digits.onnx"
venv/bin/tenon providers | grep cpu
echo "The release works."
