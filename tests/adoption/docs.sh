#!/usr/bin/env bash
# docs.sh readme | maps | porting: the documents say what the tests run.
. "$(dirname "$0")/common.sh"

if [ "$1" = readme ]; then
    awk '/^```c$/ && !inside { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" |
        diff - "$root/docs/examples/hello.c" || fail "README.md's first C block is not hello.c"
    exit
fi

if [ "$1" = maps ]; then
    sed -n '/^```c$/,/^```$/{/```/!p}' "$root/docs/maps.md" >maps.c
    cc -std=c99 -Wall -Wextra -Werror -I "$root/include" maps.c "$(absolute "$2")" -Wl,-rpath,"$(dirname "$(absolute "$2")")" -o maps
    same 'the example of maps.md' '1 2: 1' "$(./maps)"
    exit
fi

# Each call in a page's call-for-call table is one that the page's test makes.
for library in ghashtable uthash lfht; do
    sed -n '/^## Call for call/,/^## Diff/p' "$root/docs/porting-$library.md" | grep '^|' |
        grep -oE '\b(g_hash_table|HASH|cds_lfht|rcu|call|tally)_[A-Za-z0-9_]+' | sort -u >calls
    while read -r call; do
        grep -qw "$call" "$here/porting_$library.c" "$here/porting.c" ||
            fail "porting_$library.c does not test $call"
    done <calls
done
