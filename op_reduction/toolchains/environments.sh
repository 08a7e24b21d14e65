# Bash functions that keep environments of conda-forge's packages in the user's cache folder. The
# script that reads this file defines `fail MESSAGE`.

cache=${XDG_CACHE_HOME:-~/.cache}/tenon
toolchains=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# conda's names for this machine, and for its compilers.
case $(uname -sm) in
  "Linux x86_64") platform=linux-64 ;;
  "Linux aarch64") platform=linux-aarch64 ;;
  *) fail "the fetched tools are for Linux on x86-64 or aarch64; elsewhere use CMake, as in docs/building.md" ;;
esac
triplet=$(uname -m)-conda-linux-gnu

# Prints a folder in the cache that is named after the contents of some files.
cached() {
  echo "$cache/$1-$(cat "${@:2}" | sha256sum | cut -c1-12)"
}

# once FOLDER COMMAND... makes a folder unless that has been done to the end before.
once() {
  local folder=$1
  mkdir -p "$cache"
  (
    flock 9
    [[ ! -e $folder/.complete ]] || exit 0
    echo "== Creating $folder"
    rm -rf "$folder"
    "${@:2}"
    touch "$folder/.complete"
  ) 9>"$folder.lock" >&2
}

# create_environment FILE PREFIX
create_environment() {
  local file=$2.yml prefix=$2
  local -x CONDA_SUBDIR=$platform
  # The packages of a compiler have their platform in their names.
  sed "s/_linux-64/_$CONDA_SUBDIR/" "$1" >"$file"
  if command -v micromamba >/dev/null; then
    micromamba create --yes --platform "$CONDA_SUBDIR" --prefix "$prefix" --file "$file"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --prefix "$prefix" --file "$file"
  elif command -v conda >/dev/null; then
    conda env create --prefix "$prefix" --file "$file"
  else
    command -v python3 >/dev/null || fail "needs micromamba, mamba, conda or python3"
    venv=$(mktemp -d)
    trap 'rm -rf "$venv"' EXIT
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet py-rattler pyyaml
    "$venv/bin/python" "$toolchains/create_environment.py" "$file" "$prefix" "$CONDA_SUBDIR"
  fi
}
