#ifndef TALLY_TESTS_ABORTS_H
#define TALLY_TESTS_ABORTS_H

/* Runs `mistake` in a child process, which must abort with a message that names `call` and contains
 * `words`. The calling process should have no other thread. */
void require_abort(void (*mistake)(const void *context), const void *context, const char *call,
                   const char *words);

#endif
