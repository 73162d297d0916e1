#include "text.h"

#include <inttypes.h>
#include <locale.h>

static void write_size(FILE *out, const char *label, uint64_t count, uint64_t bytes)
{
    fprintf(out, "  %-14s %12" PRIu64 " %14" PRIu64 " %11.3f\n", label, count, bytes,
            count > 0 ? (double)bytes / (double)count : 0);
}

tally_status tally_text_write(FILE *out, const char *name, const tally_statistics *statistics)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return TALLY_NO_MEMORY;
    const locale_t before = uselocale(plain);
    fprintf(out, "Table %s\n", name ? name : "(unnamed)");
    fprintf(out, "  %-14s %12s %14s %11s\n", "", "count", "bytes", "bytes each");
    write_size(out, "buckets", statistics->buckets, statistics->bucket_bytes);
    write_size(out, "links", statistics->links, statistics->link_bytes);
    write_size(out, "entries", statistics->entries, statistics->entry_bytes);
    write_size(out, "literals", statistics->literals, statistics->literal_bytes);
    fprintf(out, "  %-27s %14" PRIu64 "\n", "total footprint", statistics->bytes);
    fprintf(out, "  adds           %" PRIu64 ", %.1f a second\n", statistics->adds,
            statistics->add_rate);
    fprintf(out, "  removes        %" PRIu64 ", %.1f a second\n", statistics->removes,
            statistics->remove_rate);
    const tally_number_seq *lengths = &statistics->bucket_length;
    if (statistics->stale)
        fputs("  bucket length  statistics unavailable at this moment\n", out);
    else
        fprintf(out, "  bucket length  mean %.3f, variance %.3f, std. dev. %.3f, maximum %.0f\n",
                tally_number_seq_mean(lengths), tally_number_seq_variance(lengths),
                tally_number_seq_deviation(lengths), tally_number_seq_max(lengths));
    uselocale(before);
    freelocale(plain);
    return fflush(out) != 0 || ferror(out) ? TALLY_IO_ERROR : TALLY_OK;
}
