#!/usr/bin/env bash
# from_source.sh subproject | tarball: the routes that build the library again.
. "$(dirname "$0")/common.sh"
. "$here/installed.sh"

# Both routes need a git repository. This one holds the source as it is now, committed or not.
# shellcheck disable=SC2046
unset $(git rev-parse --local-env-vars)
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
mkdir tally
tar -C "$root" --exclude=.git --exclude=./build --exclude-tag-all=build.ninja -c . |
    tar -C tally --no-same-owner -x
git -C tally init -q -b main
git -C tally add -A
git -C tally -c user.name=test -c user.email=test@example.invalid commit -q -m Snapshot

subproject() {
    mkdir -p project/subprojects
    cp "$root/docs/examples/hello.c" project
    cat >project/subprojects/tally.wrap <<END
[wrap-git]
url = file://$scratch/tally
revision = main

[provide]
dependency_names = tally
END
    cat >project/meson.build <<'END'
project('hello', 'c')
executable('hello', 'hello.c', dependencies: dependency('tally'))
END
    meson setup build project --force-fallback-for=tally
    ninja -C build
    needs_shared_tally build/hello || fail 'the default is not the shared library'
    prints_hello build/hello

    meson setup static project --force-fallback-for=tally -Ddefault_library=static
    ninja -C static hello
    if needs_shared_tally static/hello; then
        fail 'default_library=static linked the shared library'
    fi
    prints_hello static/hello
}

# This build also stands for the other end of each option.
tarball() {
    meson setup tally/build tally -Dtests=disabled
    meson dist -C tally/build --no-tests
    mkdir unpacked
    tar -C unpacked --strip-components=1 -xf tally/build/meson-dist/tally-*.tar.xz
    rm -rf tally
    meson setup build unpacked --prefix=/opt/tally --libdir=lib -Dwerror=true -Dtests=disabled \
        -Djson=disabled -Dpprof=disabled -Dtop=disabled
    ninja -C build
    stage build
    check_pkg_config
    check_symbols
    # Each inline function of the read side uses one of these. One module reads them for other ends.
    if nm -A --undefined-only "$libdir/libtally.a" | grep -wE 'urcu_bp_(gp|has_sys_membarrier|register)' |
        grep -vE 'rcu_liburcu\.c\.o: +U urcu_bp_(gp|has_sys_membarrier)$'; then
        fail "the library holds code of liburcu's read side"
    fi
}

"$1"
