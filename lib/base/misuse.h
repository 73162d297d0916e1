#ifndef TALLY_LIB_BASE_MISUSE_H
#define TALLY_LIB_BASE_MISUSE_H

#include <tally/table.h>

/* Prints "tally: CALL: MISTAKE" on stderr and aborts. */
__attribute__((cold)) _Noreturn void tally_misuse(const char *call, const char *mistake);
__attribute__((cold)) _Noreturn void tally_misuse_of_kind(const char *call, tally_kind actual);

/* An invariant of the library's own. Test builds check it; others only compile it. */
#ifdef TALLY_ASSERTIONS
#define ASSERT(invariant) ((invariant) ? (void)0 : tally_misuse(__func__, "broken: " #invariant))
#else
#define ASSERT(invariant) ((void)sizeof(invariant))
#endif

#endif
