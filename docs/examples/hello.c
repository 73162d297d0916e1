#include <stdio.h>
#include <tally/tally.h>

int main(void)
{
    const char *words[] = {"to", "be", "or", "not", "to", "be"};
    tally_table *counts = tally_str_new(NULL); /* any thread may use it, with no lock */
    if (!counts)
        return 1;
    for (int i = 0; i < 6; i++)
        tally_cstr_increment(counts, words[i], 1, NULL);
    tally_str_for_each (counts, word, length, count)
        printf("%s %d\n", word, (int)count);
    tally_free(counts);
}
