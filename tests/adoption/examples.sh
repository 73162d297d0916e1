#!/usr/bin/env bash
# examples.sh DIRECTORY [WRAPPER...]: runs the examples built there, and checks what they print.
. "$(dirname "$0")/common.sh"
examples=$(absolute "$1")
wrapper=("${@:2}")

prints_hello "${wrapper[@]}" "$examples/hello"

mapfile -t strings < <(seq 1500 && seq 1000 2000)
"${wrapper[@]}" "$examples/interner" "${strings[@]}" '' >output
same interner '2502 strings, 2001 distinct; 4 of 4 threads got the same pointers' "$(cat output)"

"${wrapper[@]}" "$examples/cache" >output
cat output
while read -r name value; do declare "$name=$value"; done <output
for claim in 'requests == 40000' 'hits + loaded == requests' 'freed == loaded' \
    'cached == evicted + expired + kept' 'bytes <= limit' \
    'hits > 0' 'evicted > 0' 'expired > 0' 'kept > 0'; do
    ((claim)) || fail "cache: $claim"
done

"${wrapper[@]}" "$examples/word_count" "$root/LICENSE" >output
grep -qx "$(tr -s ' ' '\n' <"$root/LICENSE" | grep -cx OR) OR" output || fail "word_count: $(cat output)"

"${wrapper[@]}" "$examples/flows" >output
cat output
same flows "$(sed -n 's/^sent 128000 /128000 /p' output)" "$(sed -n 's/^exported //p' output | grep .)"
grep -q '^exported 128000 packets' output || fail flows
