#include "ops/prefetch.h"

THREAD_LOCAL struct hints tally_hints;
