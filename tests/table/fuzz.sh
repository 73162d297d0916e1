#!/usr/bin/env bash
# Usage: tests/table/fuzz.sh [SECONDS]
#
# Builds the fuzzers with clang, under AddressSanitizer and UBSan, and shares the time among them:
# SECONDS, or TALLY_TEST_SECONDS, or 10. Their corpora are kept in build/fuzz, and so is any input
# that fails. To replay one: build/fuzz/tests/FOLDER/FUZZER FILE
set -euo pipefail
. "$(dirname "$0")/../../tools/setup.sh"

seconds=${1:-${TALLY_TEST_SECONDS:-10}}
[[ $# -le 1 && $seconds =~ ^[1-9][0-9]{0,6}$ ]] || fail "fuzz.sh takes a whole number of seconds, not '${*:-$seconds}'"
have clang || fail "the fuzzers need clang and its runtime: on Debian, clang and libclang-rt-dev"
pkg-config --exists check || fail "the fuzzers need Check: on Debian, the package check"

fuzzers=(table/fuzz_operations table/fuzz_environment top/fuzz_memory)
CC=clang configure fuzz -Ddebug=true -Doptimization=1 -Db_lundef=false -Dtop=enabled -Djson=enabled \
    -Db_sanitize=address,undefined -Dc_args=-fsanitize=fuzzer-no-link
build fuzz "${fuzzers[@]/#/tests/}"

export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
cd "$root/build/fuzz"
for fuzzer in "${fuzzers[@]}"; do
    name=${fuzzer#*_}
    mkdir -p "corpus/$name"
    "tests/$fuzzer" "corpus/$name" -artifact_prefix="$PWD/$name-" -seed="${TALLY_TEST_SEED:-1}" \
        -max_total_time=$(((seconds - 1) / ${#fuzzers[@]} + 1)) -max_len=1024 -timeout=240 \
        -close_fd_mask=2 >"$name.log" 2>&1 ||
        { tail -n 60 "$name.log" >&2; fail "fuzz_$name failed; its whole log is $PWD/$name.log"; }
    say "fuzz_$name: $(grep '^Done' "$name.log")"
done
