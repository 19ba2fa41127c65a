# shellcheck shell=bash
# Fetches what the guests run on. Each part gets an apt state of its own, so this needs no privilege
# and leaves the machine's packages and architectures alone. A finished part is not fetched again.

# private_apt DIRECTORY PROGRAM ARGUMENT...: apt, believing that nothing is installed.
private_apt() {
  local state=$1/apt program=$2
  shift 2
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
  touch "$state/status"
  timeout 600 "$program" -qq -o Dir::Etc::SourceList="$state/sources.list" \
    -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$state/lists" \
    -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache" -o Debug::NoLocking=1 \
    -o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" "$@"
}

# apt_source LABEL SUITE [ARCHITECTURE]: a source line for this machine's mirror of that archive.
apt_source() {
  local mirror
  # shellcheck disable=SC2016 # apt expands this itself
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p)
  if [[ -z $mirror ]]; then
    echo "guests: apt knows no source labelled $1. Add one, and run apt-get update." >&2
    return 1
  fi
  echo "deb [${3:+arch=$3 }signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main"
}

# fetch_once DIRECTORY FUNCTION ARGUMENT...: fills the directory, unless this recipe has done so.
fetch_once() {
  local directory=$1 recipe
  recipe=$({ declare -f "$2" && echo "${@:3}"; } | cksum)
  [[ -f $directory/complete && $(<"$directory/complete") == "$recipe" ]] && return
  echo "guests: fetching ${directory##*/}"
  # A machine whose package lists were cleaned away cannot tell its mirror.
  [[ -n $(apt-get indextargets 'Label: Debian') ]] || apt_get update
  rm -rf "$directory"
  mkdir -p "$directory/apt"
  "$2" "$directory" "${@:3}"
  rm -rf "$directory/apt"
  echo "$recipe" >"$directory/complete"
}

# QEMU 7.2 gives a POWER guest no samples, and crashes it on a branch stack. Version 10 is unpacked
# beside it, and uses the libraries that 7.2 brought.
fetch_qemu() {
  local directory=$1 package
  apt_source Debian bookworm-backports >"$directory/apt/sources.list"
  private_apt "$directory" apt-get update
  (cd "$directory/apt" &&
    private_apt "$directory" apt-get download qemu-system-{ppc,common,data})
  for package in "$directory"/apt/*.deb; do dpkg-deb -x "$package" "$directory"; done
}

# fetch_system DIRECTORY ARCHITECTURE KERNEL_METAPACKAGE gives DIRECTORY/sysroot and /kernel.
fetch_system() {
  local directory=$1 architecture=$2 metapackage=$3 package link kernel
  local foreign=(-o APT::Architecture="$architecture" -o APT::Architectures="$architecture")
  {
    apt_source Debian bookworm "$architecture"
    apt_source Debian-Security bookworm-security "$architecture"
  } >"$directory/apt/sources.list"
  private_apt "$directory" apt-get "${foreign[@]}" update
  private_apt "$directory" apt-get "${foreign[@]}" install --download-only --no-install-recommends \
    busybox-static libboost-program-options-dev libc6-dev libdrm-dev libfmt-dev libjsoncpp-dev \
    libstdc++6 >/dev/null
  for package in "$directory"/apt/cache/archives/*.deb; do
    dpkg-deb -x "$package" "$directory/sysroot"
  done
  # An absolute link would lead out of the sysroot.
  while read -r link; do
    ln -sfnr "$directory/sysroot$(readlink "$link")" "$link"
  done < <(find "$directory/sysroot" -type l -lname '/*')

  # The kernel's own package changes its name with each update.
  kernel=$(private_apt "$directory" apt-cache "${foreign[@]}" -q=0 depends "$metapackage" |
    awk '/Depends: linux-image/ { print $2 }')
  (cd "$directory/apt" && private_apt "$directory" apt-get "${foreign[@]}" download "$kernel")
  # The image comes early in the archive, so the modules after it are never unpacked.
  tar -x -O --wildcards --occurrence=1 './boot/vmlinu*' >"$directory/kernel" \
    < <(dpkg-deb --fsys-tarfile "$directory/apt/$kernel"_*.deb 2>/dev/null)
}
