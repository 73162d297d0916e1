/* Having malloc return what the library has given back to it.
 *
 * Small arrays and bundles of retired items come from malloc, and glibc's keeps freed memory for as
 * long as anything above it is in use. So when the library's total has halved, by some
 * megabytes, and stays so, a job calls malloc_trim(). */
#ifndef TALLY_LIB_RCU_HEAP_TRIM_H
#define TALLY_LIB_RCU_HEAP_TRIM_H

/* After freeing memory that is counted in tally_malloc_total. */
void tally_heap_trim_review(void);

#endif
