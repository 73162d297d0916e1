#include "format/formats.h"

#include "format/writers.h"
#include "model/figures.h"

#include <locale.h>

static format_writer_fn *const writers[TALLY_PPROF + 1] = {
    [TALLY_TEXT] = tally_write_text,
    [TALLY_PROMETHEUS] = tally_write_prometheus,
#ifdef TALLY_HAVE_JSON
    [TALLY_JSON] = tally_write_json,
#endif
#ifdef TALLY_HAVE_PPROF
    [TALLY_PPROF] = tally_write_pprof,
#endif
};

tally_status tally_format_check(tally_format format, unsigned flags)
{
    if ((unsigned)format > TALLY_PPROF || (flags & ~ALL_FLAGS))
        return TALLY_INVALID;
    return writers[format] ? TALLY_OK : TALLY_UNSUPPORTED;
}

tally_status tally_format_write(tally_format format, const struct snapshot_source *source,
                                FILE *out)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return TALLY_NO_MEMORY;
    const locale_t before = uselocale(plain);
    tally_status status = writers[format](source, out);
    if (fflush(out) != 0 || ferror(out))
        status = TALLY_IO_ERROR;
    uselocale(before);
    freelocale(plain);
    return status;
}
