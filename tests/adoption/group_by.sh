#!/usr/bin/env bash
# group_by.sh PROGRAM: the example against awk, and on files as people save them.
. "$(dirname "$0")/common.sh"
program=$(absolute "$1")

# gives FILE EXPECTED_FILE
gives() { "$program" "$1" | cmp - "$2" || fail "wrong result for $1"; }

# refuses FILE MESSAGE
refuses() {
    if "$program" "$1" >output 2>errors; then fail "$1 was accepted"; fi
    grep -qF -- "$2" errors || fail "no '$2' in: $(cat errors)"
    [ ! -s output ] || fail "$1 gave results as well as an error"
}

printf 'Oslo;-3.5\nSão Paulo;20\nOslo;1.5\nA;1e3\n' >clean
printf 'A;1000;1000;1000\nOslo;-3.5;-1;1.5\nSão Paulo;20;20;20\n' >expected
sed 's/$/\r/' clean >crlf
tr '\n' '\r' <clean >cr
head -c -1 clean >unended
{ printf '\357\273\277' && cat clean; } >marked
sed 's/^/ /; s/;/ ;\t/; s/$/ \n\n;/' clean >spaced
sed 's/\(.*\);\(.*\)/"\1";"\2"/' clean >quoted
for file in clean crlf cr unended marked spaced quoted; do gives $file expected; done
: >empty
gives empty empty

# Many chunks, with a few hot names and many rare ones. Quarters add up exactly in any order.
awk 'BEGIN { for (i = 1; i <= 200000; i++)
    printf "%s%d;%.2f\n", i % 7 ? "n" : "a name of over 16 bytes ", i % 3 ? i % 4 : i % 9973, (i * 37 % 801 - 400) / 4 }' >large
awk -F';' '{ if (!n[$1]++ || $2 < low[$1]) low[$1] = $2; if (n[$1] == 1 || $2 > high[$1]) high[$1] = $2; sum[$1] += $2 }
    END { for (k in n) printf "%s;%.15g;%.10g;%.15g\n", k, low[k], sum[k] / n[k], high[k] }' large |
    sort -t';' -k1,1 >expected
gives large expected
gives /dev/stdin expected < <(cat large)

# The first bad line is named, wherever the chunks end among the bytes that end lines.
for ending in '\n' '\r\n' '\r'; do
    for shift in '' x xx xxx xxxx; do
        awk -v ORS="$ending" -v shift="$shift" 'BEGIN { print shift "a;1"
            for (i = 2; i <= 90000; i++) print (i >= 70001 ? "a;b" : "a;1") }' >bad
        refuses bad 'line 70001: expected a number'
    done
done

for number in '' 1,5 '1 000' nan inf 1e999 12C; do
    printf 'a;1\nb;%s\n' "$number" >bad
    refuses bad 'line 2: expected a number'
done
for line in 'a,1' 'a;1;2'; do
    printf '\n%s\n' "$line" >bad
    refuses bad 'line 2: expected a name, one semicolon'
done
iconv -f UTF-8 -t UTF-16 clean >wide
refuses wide 'line 1: it has a NUL byte; if the file is UTF-16'
refuses /dev/zero 'line 1: the line is longer'
refuses missing 'No such file'
refuses . 'Is a directory'
