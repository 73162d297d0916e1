# shellcheck shell=bash
# Installing packages and building, for ./run and .ci/run. Everything here prints to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/build/tools
PATH=$tools/bin:$PATH

LIBRARY_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config liburcu-dev libxxhash-dev)
TOP_PACKAGES=(libdw-dev libelf-dev libncurses-dev)
REPORT_PACKAGES=(libjansson-dev libprotobuf-c-dev protobuf-c-compiler)
TEST_PACKAGES=("${LIBRARY_PACKAGES[@]}" "${REPORT_PACKAGES[@]}" "${TOP_PACKAGES[@]}"
    check cmake g++ gdb git golang-go libglib2.0-dev locales spin tmux uthash-dev valgrind xz-utils)
BENCH_PACKAGES=("${LIBRARY_PACKAGES[@]}"
    g++ gnuplot-nox libcuckoo-dev libglib2.0-dev libjansson-dev libtbb-dev wamerican-huge)

say() { printf '%s\n' "$*" >&2; }
fail() { say "run: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }
on_debian() { have apt-get && have dpkg-query; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"
    elif have sudo; then sudo "$@"
    else fail "run this as root, then try again: $*"
    fi
}

# A mirror that is down is no reason to stop: the install says so if it matters.
update_package_lists() {
    [ -n "${lists_updated:-}" ] || as_root apt-get update -qq >&2 || true
    lists_updated=yes
}

# need PACKAGE...: installs those that are missing.
need() {
    if ! on_debian; then
        say "This is not Debian or Ubuntu, so nothing is installed. You need the equivalents of: $*"
        return
    fi
    local package missing=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing missing packages: ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

# unpack PROGRAM PACKAGE: takes one program out of a package, if it is missing.
unpack() {
    have "$1" && return
    on_debian || { say "You also need $1."; return; }
    say "Unpacking $1 into build/tools"
    update_package_lists
    mkdir -p "$tools/bin" "$tools/deb"
    (cd "$tools/deb" && quietly apt-get download "$2" && dpkg-deb -x ./*.deb . && mv "usr/bin/$1" "$tools/bin")
    rm -r "$tools/deb"
}

# Installing these packages would start their servers.
need_prometheus() {
    unpack prometheus prometheus
    unpack prometheus-node-exporter prometheus-node-exporter
    local package=prometheus
    on_debian && [[ $(apt-cache policy promtool) = *Candidate:\ [0-9]* ]] && package=promtool
    unpack promtool "$package"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { say "$output"; fail "failed: $*"; }
}

# configure NAME [MESON OPTION...]: sets up build/NAME, afresh if the options have changed.
configure() {
    local directory=$root/build/$1
    shift
    [ "$(cat "$directory/run-options" 2>/dev/null)" = "${CC:-} $*" ] && return
    rm -rf "$directory"
    quietly meson setup "$directory" "$root" "$@"
    printf '%s' "${CC:-} $*" >"$directory/run-options"
}

# build NAME [TARGET...]
build() {
    local name=$1
    shift
    say "Building in build/$name"
    quietly ninja -C "$root/build/$name" "$@"
}

# Prints where Boost's concurrent tables are, if not among the system's headers. The set came in 1.84.
find_boost() {
    local header=boost/unordered/concurrent_flat_set.hpp version
    if [ -n "${BOOST_INCLUDE:-}" ]; then
        [ -f "$BOOST_INCLUDE/$header" ] || fail "BOOST_INCLUDE: there is no $header in '$BOOST_INCLUDE'"
        realpath "$BOOST_INCLUDE"
        return
    fi
    [ -f "/usr/include/$header" ] && return
    if [ ! -f "$tools/boost/include/$header" ]; then
        if on_debian && version=$(apt-cache policy libboost-dev | sed -n 's/ *Candidate: \([0-9]\)/\1/p') &&
            dpkg --compare-versions "$version" ge 1.84; then
            need libboost-dev
            return
        fi
        local conda
        conda=$(command -v micromamba mamba conda | head -n 1) || true
        [ -n "$conda" ] || return 0
        say "Installing conda-forge's libboost-headers into build/tools"
        "$conda" create -q -y -p "$tools/boost" --override-channels -c conda-forge libboost-headers >&2 || return 0
    fi
    echo "$tools/boost/include"
}

prepare_benchmarks() {
    need "${BENCH_PACKAGES[@]}"
    boost=$(find_boost)
    configure bench -Dbenchmarks=true -Dtests=disabled -Dboost_include="$boost"
}
