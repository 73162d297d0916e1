#!/usr/bin/env bash
# headers.sh C_COMPILER C++_COMPILER: the headers as a user's compiler sees them.
. "$(dirname "$0")/common.sh"
c=("$1" -I "$root/include" -fsyntax-only -x c)
cpp=("$2" -I "$root/include" -fsyntax-only -x c++ -std=c++17)
strict=(-pedantic-errors -Wall -Wextra -Wcast-qual -Wconversion -Wshadow -Wundef -Werror)
strict_c=("${c[@]}" -std=c99 "${strict[@]}" -Wstrict-prototypes)

for header in "$root"/include/tally/*.h; do
    name=$(basename "$header" .h)
    printf '#include <tally/%s.h>\n' "$name" "$name" >"$name.c"
    echo 'int declaration;' >>"$name.c"
done
"${strict_c[@]}" ./*.c "$here/consumer.c"
"${cpp[@]}" "${strict[@]}" "$here/consumer.c"
"${cpp[@]}" "${strict[@]}" -Wold-style-cast -Wzero-as-null-pointer-constant ./*.c

# An exception from the body ends the loop. One from the table's expression comes before it begins.
cat >throwing.cpp <<'END'
#include <tally/tally.h>
static int begun, ended;
static const uint64_t entry[2] = {};
tally_loop *tally_loop_begin(tally_loop *loop, const tally_table *, tally_kind) { return begun++, loop; }
tally_loop_span tally_loop_refill(tally_loop *, const uint64_t *) { return {entry, entry + 2}; }
void tally_loop_end(tally_loop *) { ended++; }
static tally_table *table(bool throws) { return throws ? throw 1 : nullptr; }
int main()
{
    for (int throws = 0; throws < 2; throws++) {
        try {
            tally_u64_for_each (table(throws), key, value)
                throw 2;
        } catch (int) {
        }
    }
    return begun == 1 && ended == 1 ? 0 : 1;
}
END

# Some warnings come only from the optimiser.
for level in -O0 -Og -O2 '-O1 -fsanitize=undefined'; do
    read -ra build <<<"$level"
    build+=(-I "$root/include" "${strict[@]}")
    "$1" "${build[@]}" -std=c99 -c "$here/consumer.c"
    "$2" "${build[@]}" -std=c++17 -x c++ -c "$here/consumer.c"
    [[ $level != *sanitize* ]] || continue
    "$2" "${build[@]}" -std=c++17 throwing.cpp -o throwing
    ./throwing || fail "an exception leaves a loop's begin and end unpaired"
done

if grep -E '^ *# *include' "$root"/include/tally/{,inline/}*.h |
    grep -vE 'TALLY_SYNC_POINTS|<(tally/[a-z0-9_/]+|errno|stdbool|stddef|stdint|stdio|string)\.h>'; then
    fail 'a header includes something other than standard C'
fi

# diagnostics COMPILER...: of careless.txt, without the places, which the header's presence moves.
diagnostics() { { "$@" -Wall -Wshadow careless.txt 2>&1 || true; } | grep -oE '(warning|error): .*'; }

cat >careless.txt <<'END'
#ifdef WITH_TYPED
#include <tally/typed.h>
TALLY_TYPED(numbers, int, int, NULL, NULL, NULL, NULL, NULL);
#endif
int global;
int shadows(int global) { return global; }
char *wrong_pointer(int *pointer) { return pointer; }
char *not_a_pointer(long number) { return number; }
END
typed_changes_no_warning() {
    local without with
    without=$(diagnostics "$@")
    with=$(diagnostics "$@" -DWITH_TYPED)
    same "what $1 says with typed.h" "$without" "$with"
}
typed_changes_no_warning "${c[@]}" -std=c99
typed_changes_no_warning "${cpp[@]}"

# is_refused DEFINITION [OPTION...]
is_refused() {
    if "${c[@]}" "-D$1" "${@:2}" "$here/consumer.c" 2>errors; then
        fail "this compiles: $1"
    fi
    grep -qE 'error: .*(incompatible|from integer|from pointer)' errors || fail "$(cat errors)"
}

# A mistake in the declaration is an error with no options at all, and one in a call with the two
# that docs/objects.md gives. The first call shows that only the mistake stands in the way.
is_refused USER_MATCH=has_id
advised=(-Werror=incompatible-pointer-types -Werror=int-conversion)
"${c[@]}" "${advised[@]}" '-DMISTAKE=users_add(users, "ada", &ada, NULL)' "$here/consumer.c"
while read -r mistake; do
    is_refused "$mistake" "${advised[@]}"
done <<'END'
MISTAKE=users_add(users, "ada", &staff, NULL)
MISTAKE=users_get(groups, "ada")
MISTAKE=users_get(numbers, "ada")
MISTAKE=tally_count(users)
MISTAKE=users_get(users, 7)
MISTAKE=users_get(users, &ada)
MISTAKE=groups_get(groups, "ada")
MISTAKE=struct group *found = users_get(users, "ada")
MISTAKE=struct group *existing; users_add(users, "ada", &ada, &existing)
MISTAKE=users_each(users, count_group, NULL)
MISTAKE=tally_typed_for_each (users, groups, user) total++
MISTAKE=tally_typed_for_each (users, numbers, user) total++
MISTAKE=tally_typed_for_each (users, users, user) count_group(user, &total)
MISTAKE=tally_obj_for_each (users, object) total++
MISTAKE=teams_get(teams, 7, NULL)
MISTAKE=teams_get(teams, (struct uuid){{0}}, &total)
MISTAKE=teams_count(users)
MISTAKE=teams_remove_if(teams, count_group, NULL, NULL)
MISTAKE=tally_map_for_each (teams, users, uuid, group) total++
MISTAKE=teams_get_many(teams, &total, 1, NULL, NULL)
MISTAKE=teams_update_many(teams, NULL, 0, renumber, NULL, NULL)
MISTAKE=teams_scan(teams, NULL, is_first, NULL)
MISTAKE=members_add(members, 7)
MISTAKE=members_add_many(members, &total, 1, NULL, NULL)
MISTAKE=members_count(teams)
MISTAKE=members_scan(members, NULL, is_numbered, NULL)
MISTAKE=tally_set_for_each (members, teams, uuid) total++
MISTAKE=logins_put(logins, "ada", 3, &staff, NULL)
MISTAKE=logins_get(logins, "ada", 3, &ada)
MISTAKE=logins_get(strings, "ada", 3, NULL)
MISTAKE=tally_str_map_for_each (logins, strings, name, length, user) total++
MISTAKE=users_each_with_hash(users, 0, count_group, NULL)
END

# Each mistake in a map's declaration is an error, with no options, that says these words.
map_is_refused() {
    if "${@:3}" "-DMAP_MISTAKE=$2" "$here/consumer.c" 2>errors; then
        fail "this compiles with $3: $2"
    fi
    grep -m 1 'error' errors | grep -qE "$1" || fail "$2: $(cat errors)"
}
while IFS=@ read -r words declaration; do
    map_is_refused "$words" "$declaration" "${c[@]}" -std=c99
    map_is_refused "$words" "$declaration" "${cpp[@]}"
done <<'END'
an integer of up to 64 bits@TALLY_MAP(m, double, int, tally_map_hash_integer, tally_map_equal_integer)
an integer of up to 64 bits@TALLY_MAP(m, char *, int, tally_map_hash_integer, tally_map_equal_integer)
an array of bytes@struct k { char bytes[3]; int more; }; TALLY_MAP(m, struct k, int, tally_map_hash_bytes, tally_map_equal_bytes)
an array of bytes@struct k { char *bytes; }; TALLY_MAP(m, struct k, int, tally_map_hash_bytes, tally_map_equal_bytes)
no member named .bytes@TALLY_MAP(m, struct group, int, tally_map_hash_bytes, tally_map_equal_bytes)
struct_around_an_array_key|return array@TALLY_MAP(m, char[4], int, tally_hash_cstr, !strcmp)
incompatible|convert|no matching@TALLY_MAP(m, struct group, int, tally_hash_cstr, tally_map_equal_integer)
may change value|loses integer precision@bool same(int, int); TALLY_MAP(m, long, int, tally_map_hash_integer, same)
an integer of up to 64 bits@TALLY_SET(m, double, tally_map_hash_integer, tally_map_equal_integer)
struct_around_an_array_key|return array@TALLY_SET(m, char[4], tally_hash_cstr, !strcmp)
struct_around_an_array_value|return array@TALLY_STR_MAP(m, char[4])
END
map_is_refused 'trivially copyable' 'struct v { ~v(); }; TALLY_MAP(m, int, v, tally_map_hash_integer, tally_map_equal_integer)' "${cpp[@]}"
map_is_refused 'trivially copyable' 'struct v { ~v(); }; TALLY_STR_MAP(m, v)' "${cpp[@]}"
"${cpp[@]}" "${strict[@]}" "$here/consumer.c" \
    '-DMAP_MISTAKE=struct v { explicit v(int); int n = 1; }; enum class k { a }; TALLY_MAP(m, k, v, tally_map_hash_integer, tally_map_equal_integer); int first(m_table *t) { tally_map_for_each (m, t, id, entry) return entry.n; return 0; } struct none'
