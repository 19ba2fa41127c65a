# shellcheck shell=bash
# Installs what is missing, and says so. Needs no privilege once everything is there.

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "This step needs root, and there is no sudo. Run it as root, and try again: $*" >&2
    return 1
  fi
}

install_debian_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing with apt: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_rpm_packages() {
  local package missing=()
  for package in "$@"; do
    rpm -q --whatprovides "$package" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing with dnf: ${missing[*]}"
  as_root dnf install -y "${missing[@]}" || {
    echo "On RHEL and its rebuilds, some of these need the CRB and EPEL repositories." >&2
    return 1
  }
}

# What it takes to build Tessera and its tests.
install_build_packages() {
  if command -v apt-get >/dev/null; then
    install_debian_packages g++ cmake ninja-build pkg-config ccache catch2 libboost-dev \
      libboost-program-options-dev libdrm-dev libfmt-dev libjsoncpp-dev libsqlite3-dev libssl-dev \
      librdkafka-dev
  elif command -v dnf >/dev/null; then
    install_rpm_packages gcc-c++ cmake ninja-build pkgconf-pkg-config ccache 'cmake(Catch2)' \
      boost-devel libdrm-devel fmt-devel jsoncpp-devel sqlite-devel openssl-devel librdkafka-devel
  else
    echo "Found neither apt nor dnf: assuming that the packages in README.md are installed."
  fi
}
