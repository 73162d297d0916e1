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

if grep -E '^ *# *include' "$root"/include/tally/*.h |
    grep -vE '<(tally/[a-z0-9_]+|errno|stdbool|stddef|stdint|stdio|string)\.h>'; then
    fail 'a header includes something other than standard C'
fi

# With no warning options at all. The first shows that only the mistake stands in the way.
"${c[@]}" '-DMISTAKE=users_add(users, "ada", &ada, NULL)' "$here/consumer.c"
while read -r mistake; do
    if "${c[@]}" "-D$mistake" "$here/consumer.c" 2>errors; then
        fail "this compiles: $mistake"
    fi
    grep -qE 'error: .*(incompatible|from integer|from pointer)' errors || fail "$(cat errors)"
done <<'END'
MISTAKE=users_add(users, "ada", &staff, NULL)
MISTAKE=users_get(groups, "ada")
MISTAKE=users_get(numbers, "ada")
MISTAKE=tally_count(users)
MISTAKE=users_get(users, 7)
MISTAKE=users_get(users, &ada)
MISTAKE=groups_get(groups, "ada")
MISTAKE=struct group *found = users_get(users, "ada")
MISTAKE=struct group *winner; users_add(users, "ada", &ada, &winner)
MISTAKE=users_each(users, count_group, NULL)
USER_MATCH=has_id
END
