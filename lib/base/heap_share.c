#include "base/heap_share.h"

struct heap_share tally_heap_share;
