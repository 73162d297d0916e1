#include <pthread.h>
#include <stdio.h>
#include <tally/tally.h>

static tally_table *counts;

static void *count_words(void *list)
{
    for (const char **word = list; *word; word++)
        tally_cstr_increment(counts, *word, 1, NULL); /* atomic, with no lock to take */
    return NULL;
}

int main(void)
{
    const char *first[] = {"to", "be", "or", NULL}, *second[] = {"not", "to", "be", NULL};
    pthread_t thread;
    counts = tally_str_new(NULL);
    if (!counts || pthread_create(&thread, NULL, count_words, first) != 0)
        return 1;
    count_words(second);
    pthread_join(thread, NULL);
    tally_str_for_each (counts, word, length, count)
        printf("%s %d\n", word, (int)count);
    tally_free(counts);
}
