# shellcheck shell=bash
# Sourced by the scripts that build. They run from the top of the checkout.

# shellcheck source=scripts/lib/packages.sh
source scripts/lib/packages.sh

# So that two checkouts share what ccache holds.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

# configure DIR [CMAKE_OPTION...]. Warnings are errors in CI.
configure() {
  local directory=$1 generator=()
  shift
  # A folder that was configured by hand keeps its generator.
  if [[ ! -e $directory/CMakeCache.txt ]] && command -v ninja >/dev/null; then
    generator=(-G Ninja)
  fi
  echo "Configuring $directory"
  cmake -S . -B "$directory" "${generator[@]}" -DTESSERA_TESTS=ON \
    -DTESSERA_WERROR="${CI:-${TESSERA_WERROR:-OFF}}" "$@" >/dev/null
}

# build DIR [TARGET...]
build() {
  cmake --build "$1" --parallel "${JOBS:-$(nproc)}" --target "${@:2}"
}
