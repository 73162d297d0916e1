# shellcheck shell=bash disable=SC2154
# Installing a build, and checking the result. For scripts that have read common.sh.

# meson points this at the build tree, whose library would stand in for the installed one.
unset LD_LIBRARY_PATH

# stage BUILD: installs it under the scratch directory, and sets $libdir and $includedir.
stage() {
    meson install -C "$1" --no-rebuild --quiet --destdir "$scratch/stage"
    local pc
    pc=$(find "$scratch/stage" -name tally.pc)
    sed -i -E "s|^([a-z]+)=/|\1=$scratch/stage/|" "$pc"
    export PKG_CONFIG_PATH=${pc%/*}${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
    libdir=$(pkg-config --variable=libdir tally)
    includedir=$(pkg-config --variable=includedir tally)
}

needs_shared_tally() { grep -q 'NEEDED.*\[libtally\.so\.2\]' <<<"$(readelf -d "$1")"; }
stays_loaded() { grep -q 'FLAGS_1.*NODELETE' <<<"$(readelf -d "$1")" || fail "dlclose can unmap $1"; }

# shellcheck disable=SC2046
check_pkg_config() {
    cc "$root/docs/examples/hello.c" -o shared $(pkg-config --cflags --libs tally)
    needs_shared_tally shared || fail 'the program does not use the shared library by its soname'
    prints_hello env LD_LIBRARY_PATH="$libdir" ./shared

    cc -static "$here/consumer.c" -o static $(pkg-config --static --cflags --libs tally)
    ./static

    # The static library inside a plugin, with its dependencies shared.
    cc -shared -fPIC "$here/consumer.c" -o plugin.so -Wl,-z,defs \
        $(pkg-config --static --cflags --libs tally | sed 's/-ltally/-l:libtally.a/')
    stays_loaded plugin.so
}

check_symbols() {
    printf '#include <%s>\n' "$includedir"/tally/*.h | cc -E -P -I "$includedir" - | tr '\n' ' ' |
        sed 's/__attribute__((tls_model("[a-z-]*")))//' |
        grep -oE 'visibility\("default"\)(, noplt)?\)\)[^(;]*' | grep -oE '\w+$' | sed 's/$/@@TALLY_2/' |
        sort >declared
    nm -D --defined-only "$libdir/libtally.so" | awk '$2 != "A" { print $3 }' | sort |
        diff declared - || fail 'the exported symbols are not those of the headers'
    stays_loaded "$libdir/libtally.so"

    nm -g --defined-only "$libdir/libtally.a" | awk 'NF == 3 { print $3 }' >globals
    grep -qx tally_new_at globals || fail 'the static library lacks tally_new_at'
    if grep -v '^tally_' globals; then
        fail 'the static library defines names that a program might use'
    fi
}
