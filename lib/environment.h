/* The TALLY_ environment variables. */
#ifndef TALLY_LIB_ENVIRONMENT_H
#define TALLY_LIB_ENVIRONMENT_H

/* Reads them once, on the way to the first table or before a call that overrides them. */
void tally_environment_apply(void);

#endif
