#!/usr/bin/env bash
# word_count.sh PROGRAM: the demo against tr, sort and uniq.
. "$(dirname "$0")/common.sh"
program=$(absolute "$1")

# The word is everything after the count and one space, and may hold any byte.
expect() {
    local file
    for file; do cat "$file" && echo; done | tr -s ' \t\n\v\f\r' '\n' | sed '/^$/d' | sort | uniq -c |
        sed 's/^ *//' | sort -s -k1,1nr >counts
}

# The loose pattern shows that no other line looks like a count and a word.
compare() {
    sed -n '/^[[:space:]]*[0-9]/p' output | cmp - <(head -n 10 counts) || fail "$1: wrong counts"
    grep -a '^after .* entries, .* adds/s' output | tail -n 1 | grep -q ": $(wc -l <counts) entries" ||
        fail "$1: the watcher did not end on the number of words"
    grep -aq '^ *bucket length .*maximum' output || fail "$1: the report has no bucket rows"
}

counts() {
    expect "$@"
    "$program" "$@" >output
    compare "$*"
}

# refuses MESSAGE ARGUMENT...
refuses() {
    local status=0
    "$program" "${@:2}" 2>errors || status=$?
    [[ $status == [12] ]] || fail "exit status $status for: ${*:2}"
    grep -qF -- "$1" errors || fail "no '$1' in: $(cat errors)"
}

repeat() { head -c "$2" /dev/zero | tr '\0' "$1"; }

counts "$root"/include/tally/*.h

: >empty
printf ' \n\t' >blank
printf 'b a\r\nb\tc\vc\fc  ab' >few
counts empty blank
counts few empty few few

seq 30 -1 1 >ties
counts ties

printf 'a\0b a\0c a\0b a \0 \377\376 \377\376 \302\240 x\205y %%s \\n \357\273\277a' >bytes
counts bytes

{ repeat x 300000 && echo ' y' && repeat x 300000 && printf ' ' && repeat x 299999; } >long
counts long

# A word that ends before, at and after the end of the first 64 KiB, with and without more text.
for length in 65535 65536 65537; do
    repeat x "$length" >"alone$length"
    { repeat x "$length" && printf ' y'; } >"followed$length"
done
counts alone* followed*

# Nine words in all, so that any word cut in two would show among the ten.
awk 'BEGIN { for (i = 0; i < 60000; i++) print substr("abcdefghijklm", 1, 5 + i * i % 17 % 9) }' >large
counts large
# shellcheck disable=SC2002
cat large | "$program" /dev/stdin >output
compare 'a pipe'

# The watcher speaks while the input is still open.
rm output
# shellcheck disable=SC2094
{ echo early && until grep -qs '^after' output; do sleep 0.05; done; } | "$program" /dev/stdin >output
grep -qx '1 early' output || fail 'a slow pipe: wrong counts'

mkdir 'a directory'
refuses 'a directory: Is a directory' 'a directory' >output
refuses 'missing: No such file' few missing few >output
expect few few
compare 'the files around a missing one'
refuses 'No space left' few >/dev/full
refuses 'name the files'
