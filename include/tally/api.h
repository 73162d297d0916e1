/* Linkage for the other headers. A program needs nothing from here. */
#ifndef TALLY_API_H
#define TALLY_API_H

#ifdef __cplusplus
#define TALLY_API extern "C" __attribute__((visibility("default")))
#define TALLY_CALLER __builtin_FUNCTION(), __FILE__, __LINE__
#else
#define TALLY_API extern __attribute__((visibility("default")))
#define TALLY_CALLER __func__, __FILE__, __LINE__
#endif

#endif
