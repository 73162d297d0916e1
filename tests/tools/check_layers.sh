#!/usr/bin/env bash
# Plants each kind of fault in a tiny source tree, and looks for it in what tools/check-layers says.
. "$(dirname "$0")/../adoption/common.sh"

MODULES=(stats/format/text lib/base/wait lib/rcu/retire lib/rcu/thread lib/rcu/helper)

# calls MODULE FUNCTION: with no include, as through a public header.
calls() { echo "void $2(void); void $(basename "$1")_to_$2(void) { $2(); }" >>"$1.c"; }
includes() { echo "#include \"$2\"" >>"$1"; }

# Each module has one function, of its own name, and uses only what it may.
sound_tree() {
    rm -rf stats lib
    for module in "${MODULES[@]}"; do
        mkdir -p "$(dirname "$module")"
        touch "$module.h"
        echo "void $(basename "$module")_run(void) {}" >"$module.c"
        includes "$module.c" "${module#*/}.h"
    done
    calls lib/base/wait text_run
    calls lib/rcu/retire thread_run
    includes lib/rcu/retire.h base/wait.h
    includes lib/rcu/thread.h rcu/helper.h
}

check() {
    local entries=()
    for module in "${MODULES[@]}"; do
        cc -c -Ilib -Istats "$module.c" -o "$module.o"
        entries+=("{\"directory\": \"$PWD\", \"file\": \"$module.c\", \"output\": \"$module.o\"}")
    done
    (IFS=, && echo "[${entries[*]}]") >compile_commands.json
    "$root/tools/check-layers" --source . "${build:-.}" 2>&1
}

# is_refused_with TEXT...
is_refused_with() {
    local output text
    if output=$(check); then
        fail "passed, where it should say: $*"
    fi
    for text; do
        [[ $output = *"$text"* ]] || fail "no '$text' in: $output"
    done
    sound_tree
}

sound_tree
check || fail "a sound tree is refused"

includes lib/base/wait.h rcu/helper.h
is_refused_with 'uses a later layer: lib/base/wait -> lib/rcu/helper (wait.h includes rcu/helper.h)'

includes stats/format/text.c ../../lib/base/wait.h
is_refused_with 'uses a later layer: stats/format/text -> lib/base/wait'

calls lib/base/wait retire_run
is_refused_with 'uses a later layer: lib/base/wait -> lib/rcu/retire (needs retire_run)'

calls lib/rcu/helper retire_run
is_refused_with circle: 'lib/rcu/retire -> lib/rcu/thread (needs thread_run)' \
    'lib/rcu/thread -> lib/rcu/helper (thread.h includes rcu/helper.h)' \
    'lib/rcu/helper -> lib/rcu/retire (needs retire_run)'

touch lib/stray.h
is_refused_with 'lib/stray is in no layer'

build=nowhere is_refused_with 'must be a finished build'
