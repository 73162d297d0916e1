#!/usr/bin/env bash
# Usage: bench_test.sh CASE BENCH [FAULT_LIBRARY]
set -euo pipefail
bench=$(realpath "$2")
faults=$(realpath "${3:-.}")
root=$(realpath "$(dirname "$0")/../..")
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
    for title in 'Batched lookups' Iteration 'Walking with tally_u64_each' 'Grown, 10% updates' \
        'Grown, all hits' 'Bulk loading' 'Counting from empty' 'Counting present keys, presized' \
        'Integer mixes, presized' 'Crowded mixes' \
        'Mixes on URLs' 'Object mixes' 'Cost of statistics' 'A text report' 'Fill from empty' \
        'Short keys, counting' 'Flows, in batches' 'Memory of short keys' \
        'Small tables' 'Counting hot keys' 'Dependent lookups' \
        'Adds while growing' Memory 'The machine'; do
        has "## $title" 'new/a folder/results.md'
        has "\"title\": \"$title" 'new/a folder/results.json'
    done
    for chart in headline integer-mixes-presized-1-thread grown-10-updates-1-thread; do
        has '>tally-calls<' "new/a folder/$chart.svg"
        has 'from --quick' "new/a folder/$chart.svg"
        has '>tally<' "new/a folder/$chart.svg"
        has '</svg>' "new/a folder/$chart.svg"
    done
    has 'Summary, from --quick' 'new/a folder/results.md'
    has '"quick": true' 'new/a folder/results.json'
    has 'Grown, 10% updates, 1 thread (tally-calls)'
    local entries
    for entries in 758 871 1k 1149 1320; do
        has "  $entries entries"
    done
    lacks 'Your workload'
}

test_help() {
    expect 0 'Usage: ./run bench' --help
    "$root/run" bench --quick --help | diff - out || fail "./run and the program differ"
    mv out help
    local option name
    for option in --workloads --peers; do
        expect 2 'is not one of' "$option" nothing
        for name in $(sed -n 's/.*is not one of //p' out | tr -d ,); do
            grep -qw -- "$name" help || fail "the help lacks $name"
        done
    done
}

tiny_run=(--workloads fill --peers tally --sizes 1000 --rounds 1 --output results)

test_timed_build() {
    "$bench" "${tiny_run[@]}" >out 2>&1 || fail "a release build was refused"
    lacks --quick
    has '"quick": false' results/results.json
    "$root/benchmarks/publish" results docs
    has '## Fill from empty' docs/benchmark-results.md
    has '>tally<' docs/charts/headline.svg
}

test_medians() {
    local ratio
    for ratio in 1.5 4 1; do
        mkdir "$ratio"
        printf '{"summary": [{"label": "Fill", "better": "higher", "ratios": [%s, %s]}]}' \
            "{\"of\": \"tally\", \"to\": \"boost\", \"value\": $ratio}" \
            '{"of": "tally", "to": "glib", "value": 9}' >"$ratio/results.json"
    done
    "$root/benchmarks/medians" 1.5 4 1 >out
    has '| Fill | 1.50 | 1.00 | 4.00 |'
    ! "$root/benchmarks/medians" missing >out 2>&1 || fail "a missing run was accepted"
    has 'missing does not hold the results of a run'
}

test_untimed_build() {
    ! "$bench" "${tiny_run[@]}" >out 2>&1 || fail "this build was timed"
    has 'only --quick will run, because this build'
}

test_charts() {
    local run=(--peers tally --threads 1 --sizes 100 --output results)
    expect 0 'Drew the charts' --workloads fill "${run[@]}"
    ! "$root/benchmarks/publish" results docs >out 2>&1 || fail "a quick run was published"
    has 'holds a --quick run'

    cp results/headline.svg results/kept.svg
    echo '<svg/>' >results/logo.svg
    expect 0 'Drew the charts' --workloads batch "${run[@]}"
    echo results/*.svg >out
    [ "$(cat out)" = 'results/batched-lookups-1-thread.svg results/kept.svg results/logo.svg' ] ||
        fail "these are not the charts that should be left"
}

test_own() {
    expect 0 '1k entries, 100% hits, 10% updates' --workloads own --sizes 1000
    expect 0 '1k entries, 0% hits, 100% updates' --hits 0 --updates 100 --sizes 1000
    expect 0 '% hits, 2.5% updates' --hits '75 %' --updates 2.5% --sizes 1000 --threads 1
    lacks 'Integer mixes'

    local run=(--threads 1 --integer-keys) bad
    printf '\xef\xbb\xbf 16\r\n\r\n0x10\t\r\n \n+016\r0\n-1\n18446744073709551615' >untidy
    expect 0 '3 entries, 100% hits' "${run[@]}" untidy
    has '6 from your file'
    expect 0 '0 entries, 0% hits' --hits 0 "${run[@]}" untidy
    expect 0 '25 entries, 25% hits' --hits 25 "${run[@]}" <(seq 100 && seq 100)
    expect 0 '1 entries, 100% hits' --threads 3 --updates 50 --integer-keys <(echo 7)

    for bad in id 1.5 1,000 '1 2' 1e6 0x - 18446744073709551616 -9223372036854775809; do
        printf '1\r\n\r\n2\r%s\n' "$bad" >bad
        expect 2 "key file 'bad': line 4: '$bad' is not a 64-bit integer" "${run[@]}" bad
    done
    expect 2 'it has no keys' "${run[@]}" /dev/null
    for bad in -1 101 most; do
        expect 2 "--hits: '$bad' is not a percentage" --hits="$bad"
    done
    expect 2 'are for the workload own' --workloads fill --updates 5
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
    caught lost-add sets 'tally: ids found after a fill'
    caught lost-add memory 'tally: entries left'
    caught lost-update counting 'tally: sum of the counts'
    caught lost-update short 'tally: sum of the counts'
    caught lost-update flows 'tally: sum of the counts'
    caught lost-update bulk 'tally: sum of the counts'
    caught lost-add bulk 'tally: keys found after a fill'
    caught false-miss grown 'tally: keys found'
    caught wrong-value own 'tally: wrong bits in values'
    caught lost-add small 'tally: keys found'
    caught wrong-value small 'tally: wrong bits in values'
    caught lost-update hot 'tally: sum of the counts'
    caught false-miss dependent 'tally: keys found'
    caught wrong-value dependent 'tally: keys found'
    caught false-remove strings 'tally: entries left'
    caught leak objects 'the object tables: objects released'
}

test_without_peers() {
    expect 0 'Every result was right' --workloads batch,objects,fill --sizes 1000 --output results
    has 'skipped; to get boost::concurrent_flat_map, install libboost-dev 1.84'
    has 'install libtbb-dev'
    lacks tally/boost
}

"test_$1"
