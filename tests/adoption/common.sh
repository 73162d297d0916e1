# shellcheck shell=bash
# What the test scripts share. Each runs in a scratch directory of its own, outside the checkout.
set -euo pipefail
export LC_ALL=C

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034
root=$(cd "$here/../.." && pwd)
started_in=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() { printf 'FAILED: %s\n' "$*" >&2; exit 1; }

# absolute PATH: where a path from the command line leads.
absolute() { (cd "$started_in" && realpath "$1"); }

# same WHAT EXPECTED ACTUAL
same() { [ "$2" = "$3" ] || fail "$1: expected '$2', got '$3'"; }

# The output of docs/examples/hello.c, whose lines come in any order.
prints_hello() { local output; output=$("$@" | sort); same "$*" $'be 2\nnot 1\nor 1\nto 2' "$output"; }
