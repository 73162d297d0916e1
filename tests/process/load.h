/* Threads that keep the library busy while a test does something drastic to the process. */
#ifndef TALLY_TESTS_LOAD_H
#define TALLY_TESTS_LOAD_H

/* Starts writers that grow and shrink a table of each kind, and a reader of them all. Returns once
 * each has done some work. */
void load_start(void);

/* Stops them, frees their tables, and requires that everything stored was released once. */
void load_stop(void);

/* For a program that calls fork hooks directly, rather than through pthread_atfork(). */
struct fork_hooks {
    void (*before)(void), (*after_in_parent)(void), (*after_in_child)(void);
};

/* Forks, and requires that the child can read the busy tables, write one that nobody was writing,
 * and use a new one on a new thread. `hooks` may be NULL. */
void fork_under_load(const struct fork_hooks *hooks);

#endif
