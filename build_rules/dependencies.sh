# shellcheck shell=bash disable=SC2034
# The Debian 12 packages that the project needs, and a function that installs those that are missing.

build_packages=(g++ cmake ninja-build clang-22 lld-22 clang-tools-22 python3-jinja2 libzstd-dev
  libxxhash-dev libflatbuffers-dev flatbuffers-compiler libtomlplusplus-dev nlohmann-json3-dev
  libcli11-dev libfmt-dev libcsv-dev libboost-context-dev)
test_packages=(catch2 python3-pytest python3-numpy python3-jsonschema llvm-22 git pkgconf dpkg-dev file ccache distcc)

is_debian_12() {
  grep -qx 'ID=debian' /etc/os-release 2>/dev/null && grep -qx 'VERSION_ID="12"' /etc/os-release
}

install_missing() {
  if ! is_debian_12; then
    echo "This is not Debian 12, so nothing is installed for you. The build needs the likes of:"
    echo "  $*"
    return
  fi

  local package answer missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "These packages are missing: ${missing[*]}"
  if ((EUID != 0)); then
    as_root=(sudo)
    if [[ -z ${CI:-} ]] && ! { read -r -p "Install them with sudo apt-get? [y/N] " answer && [[ $answer == [yY]* ]]; }; then
      echo "Nothing was installed. Install them, then run this again." >&2
      exit 1
    fi
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}
