#!/usr/bin/env bash
# Usage: bench_test.sh CASE BENCH [FAULT_LIBRARY]
set -euo pipefail
bench=$(realpath "$2")
faults=$(realpath "${3:-.}")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

fail() { cat out >&2; echo "FAILED: $*" >&2; exit 1; }
has() { grep -qF -- "$1" "${2:-out}" || fail "no '$1' in ${2:-the output}"; }
lacks() { ! grep -qF -- "$1" out || fail "'$1' is in the output"; }

# expect STATUS TEXT [OPTION...]
expect() {
    local status=0
    "$bench" --quick "${@:3}" >out 2>&1 || status=$?
    [ "$status" = "$1" ] || fail "exit status $status, not $1, from: ${*:3}"
    has "$2"
}

test_workloads() {
    expect 0 'Every result was right' --output 'new/a folder'
    local title chart
    for title in 'Batched lookups' Iteration Counting 'Integer mixes' 'Crowded mixes' \
        'Mixes on URLs' 'Object mixes' 'Cost of statistics' 'A text report' 'Fill from empty' \
        'Adds while growing' Memory 'The machine'; do
        has "## $title" 'new/a folder/results.md'
        has "\"title\": \"$title" 'new/a folder/results.json'
    done
    for chart in headline integer-mixes-1-thread; do
        has '>tally<' "new/a folder/$chart.svg"
        has '</svg>' "new/a folder/$chart.svg"
    done
}

test_options() {
    expect 0 'Usage: ./run bench' --help
    expect 0 'Batched lookups, 3 threads' -w ' BATCH , Fill' -p Tally -t '3, 1 3' -s '1.5K,100' \
        -d ' 2 MS' -r 2
    has 'Batched lookups, 1 thread'
    has 'Fill from empty, 3 threads'
    has '1500 entries'
    has ' 2 ms'
    has 'for minor peers 2'
    has Diff
    lacks 'Integer mixes'
    lacks lfht

    expect 2 "unknown option '--speed'" --speed
    expect 2 "unknown option '-x'" -x
    expect 2 '--threads needs a value' --threads
    expect 2 '--peers needs a value' --peers ' , '
    expect 2 "unexpected 'fill'" --workloads batch, fill
    expect 2 "--workloads: 'sorting' is not one of batch," --workloads fill,sorting
    expect 2 "--peers: 'folly' is not one of tally," --peers folly
    expect 2 "--duration: '20' is not a time" --duration 20
    expect 2 "--rounds: '1 2' is not a whole number" --rounds '1 2'
    local bad
    for bad in 0 -1 1.5 two 2x nan 1e30; do
        expect 2 "--threads: '$bad' is not a whole number from 1 to" --threads="$bad"
    done
    expect 2 "--sizes: '000' is not a whole number" --sizes 10,000
    touch file
    expect 2 "output folder 'file/results': Not a directory" --output file/results
}

test_key_files() {
    local run=(--workloads strings --peers tally --threads 1 --keys)
    printf 'one\ntwo words\nOne\nnaïve\n' >clean
    printf '\xef\xbb\xbfone\r\n\r\n \t\r\ntwo words\r\nOne\r\none\nnaïve\rtwo words' >untidy
    expect 0 '4 distinct' "${run[@]}" clean
    expect 0 '4 distinct' "${run[@]}" untidy
    has 'Mixes on your keys'
    lacks URLs
    expect 0 '4 distinct' "${run[@]}" <(cat clean)
    expect 0 'your keys, 2, Zipf' --workloads counting --sizes 10 --keys untidy

    iconv -f UTF-8 -t UTF-16 clean >wide
    printf 'same\r\nsame\n' >repeated
    : >empty
    expect 2 "key file 'wide': line 1 has a NUL byte" "${run[@]}" wide
    expect 2 "key file 'repeated': it needs at least 2 different keys" "${run[@]}" repeated
    expect 2 "key file 'empty': it needs at least 2 different keys" "${run[@]}" empty
    expect 2 "key file 'absent': No such file" "${run[@]}" absent
    expect 2 "key file '.': Is a directory" "${run[@]}" .
    expect 2 '--keys is for the strings and counting workloads' --workloads fill --keys clean
}

# caught FAULT WORKLOAD MESSAGE
caught() {
    FAULT=$1 LD_PRELOAD=$faults expect 1 "wrong result from $3" -w "$2" -p tally -s 1000
    lacks 'Every result was right'
}

test_wrong_results() {
    FAULT=none LD_PRELOAD=$faults expect 0 'Every result was right' -w mixes -p tally -s 1000
    caught wrong-value mixes 'tally: wrong bits in values'
    caught false-miss mixes 'tally: keys found'
    caught wrong-batch batch 'tally: sum of the values found'
    caught lost-add iteration 'tally: entries visited'
    caught lost-add fill 'tally: keys found after a fill'
    caught lost-add memory 'tally: entries left'
    caught lost-update counting 'tally: sum of the counts'
    caught false-remove strings 'tally: entries left'
    caught leak objects 'the object tables: objects released'
}

test_without_peers() {
    expect 0 'Every result was right' --workloads batch,objects,fill --sizes 1000 --output results
    has 'skipped; to get boost::concurrent_flat_map, install libboost-dev 1.83'
    has 'install libtbb-dev'
    lacks tally/boost
}

"test_$1"
