/* Linkage for the other headers. A program needs nothing from here. */
#ifndef TALLY_API_H
#define TALLY_API_H

/* noplt saves a jump on each call into the shared library. */
#if __has_attribute(noplt)
#define TALLY_ATTRIBUTES __attribute__((visibility("default"), noplt))
#else
#define TALLY_ATTRIBUTES __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define TALLY_API extern "C" TALLY_ATTRIBUTES
#define TALLY_CALLER __builtin_FUNCTION(), __FILE__, __LINE__
#else
#define TALLY_API extern TALLY_ATTRIBUTES
#define TALLY_CALLER __func__, __FILE__, __LINE__
#endif

#endif
