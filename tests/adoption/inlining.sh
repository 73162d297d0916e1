#!/usr/bin/env bash
# inlining.sh SHARED_LIBRARY: what a program gets from the headers in include/tally/inline.
. "$(dirname "$0")/common.sh"
library=$(absolute "$1")

# build HEADERS [OPTION...]: with no library but tally's.
build() {
    cc -std=c99 -O2 -I "$1" "${@:2}" "$here/inlining.c" -o program "$library" \
        -Wl,-rpath,"$(dirname "$library")",--wrap=tally_u64_get,--wrap=tally_str_get,--wrap=tally_map_get
}

# edit FILE FROM TO
edit() {
    grep -q "$2" "other/tally/inline/$1" || fail "$1 has no '$2'"
    sed -i "s/$2/$3/" "other/tally/inline/$1"
}

# At the highest load, one key in 15 is in an overflow bucket, where no attempt looks.
build "$root/include"
percent=$(./program)
[ "$percent" -le 10 ] || fail "$percent% of lookups called the library"
if nm --undefined-only program | grep -i rcu; then
    fail 'the inlined part uses liburcu'
fi

build "$root/include" -DTALLY_NO_INLINE
same 'lookups that call the library under TALLY_NO_INLINE' 100 "$(./program)"
build "$root/include" -O0
./program >/dev/null || fail 'an unoptimised program gets wrong answers'

# The headers of another release, whose keys hash and pack differently.
cp -r "$root/include" other
edit hash.h 0xbb67ae8584caa73b 0x3c6ef372fe94f82b
build other
if ./program >/dev/null; then
    fail 'a program with another hash works, so the next check shows nothing'
fi
edit layout.h 'define TALLY_LAYOUT .*' 'define TALLY_LAYOUT 200'
build other
./program >percent || fail 'a program with another layout number gets wrong answers'
same 'its lookups that call the library' 100 "$(<percent)"
