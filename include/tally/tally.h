/* tally: a concurrent hash table that tells you how it is doing.
 *
 * Include this header and link with `pkg-config --libs tally`. The calls are in:
 *
 *   table.h        options, statuses, read sections, and the calls that take no key
 *   u64.h          tables keyed by integers or pointers
 *   str.h          tables keyed by bytes or C strings, which the table copies
 *   obj.h          tables of your own objects
 *   statistics.h   counters, rates and the bucket summary
 *   snapshot.h     every figure about a table, and its diagnosis
 *   tracking.h     sampling, visiting tracked tables, and being told of pauses
 *   report.h       reports
 *
 * typed.h, which you include yourself, declares maps and sets of your own types (map.h), and
 * object tables that need no casts.
 *
 * In an optimised program, the usual calls on an integer, a short string or a map's key are inlined
 * from the folder inline/. To call the library instead, define TALLY_NO_INLINE.
 *
 * Every call keeps these promises. Tests and documents cite them by letter.
 *
 * A. No set-up. Any thread may make any call at any time, with nothing to initialise, register or
 *    lock. Only tally_free() and tally_move() need their tables to themselves. No call is
 *    async-signal-safe.
 * B. A call on one key takes effect at one instant between its start and its return. What a thread
 *    wrote before it stored a value is visible to any thread that then reads the value.
 * C. Lookups never wait, wherever a writer is suspended. Once a table is in steady use they write
 *    no cache line that another thread writes.
 * D. No call on a key waits for a whole resize, unless an empty table needs the bytes that the
 *    resize holds to stay within max_bytes. A lookup never waits for memory to be freed. A write
 *    does only when its own table, or thread, has as much waiting as it may. It waits in proportion
 *    to what it retired, however much has piled up, and stops once a reader or a release has
 *    stalled, by making no progress for 250 ms. tally_defer() has its one last resort.
 * E. A walk visits each key that is present throughout exactly once, and no key twice, however the
 *    table resizes. A key that is removed and added again is not present throughout.
 *    A walk holds no lock while it visits, so the visitor may read and write any table.
 *    It shows what its own thread has stored and skips what that has removed, and holds up freeing
 *    for one visit at most. Among objects that share one whole hash, only the first two
 *    sentences hold.
 * F. Counts are exact whenever no write is in progress, and never negative.
 * G. A call that fails changes no entry, though a batch keeps the writes that it says it made. Lack
 *    of memory is a status, wherever there is one to return. remove, clear and free succeed without
 *    memory, by that same last resort.
 * H. Misuse stops the program with a message that names the call: the wrong kind of key, a write
 *    from inside an update function, an increment of a pointer, a barrier that could never end, a
 *    call that needs a function which the options left out, an unlock with no section open.
 * I. Each table hashes with its own random seed. No report holds a key, a value or a seed. The
 *    library handles no signal and opens no file unless asked.
 * J. Memory follows the contents, down as well as up, even if the program makes no further call.
 *    What waits to be freed is bounded for each table, except during a stall and for a while after
 *    one: docs/process.md has the bounds.
 *
 * liburcu makes one exception to C and G: a thread's first call takes its registry lock, and waits
 * for a fork that is under way. It aborts if it cannot map memory for the registry.
 *
 * Any out-pointer of a call on entries may be NULL. A function that you pass in must return to its
 * caller: no longjmp, exception or thread cancellation may leave it.
 */
#ifndef TALLY_TALLY_H
#define TALLY_TALLY_H

#include <tally/obj.h>
#include <tally/report.h>
#include <tally/snapshot.h>
#include <tally/statistics.h>
#include <tally/str.h>
#include <tally/table.h>
#include <tally/tracking.h>
#include <tally/u64.h>

#endif
