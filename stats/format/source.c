#include "format/source.h"

struct rendering {
    tally_snapshot_visit_fn *render;
    void *context;
    bool succeeded;
};

static bool render_one(const tally_snapshot *snapshot, void *context)
{
    struct rendering *rendering = context;
    rendering->succeeded = rendering->render(snapshot, rendering->context);
    return rendering->succeeded;
}

tally_status tally_source_render(const struct snapshot_source *source,
                                 tally_snapshot_visit_fn *render, void *context)
{
    struct rendering rendering = {render, context, true};
    const tally_status status = source->each(source->tables, render_one, &rendering);
    return rendering.succeeded ? status : TALLY_NO_MEMORY;
}
