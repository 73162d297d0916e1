#include "symbols.h"

#include "messages.h"

#include <stdlib.h>
#include <string.h>

static struct frame look_up(struct image *image, uint64_t address)
{
    Dwfl_Module *module = dwfl_addrmodule(image_dwfl(image), address);
    struct frame frame = {.function = module ? dwfl_module_addrname(module, address) : NULL};
    Dwfl_Line *line = frame.function ? dwfl_module_getsrc(module, address) : NULL;
    const char *file = line ? dwfl_lineinfo(line, NULL, &frame.line, NULL, NULL, NULL) : NULL;
    frame.file = file ? file : "";
    return frame;
}

struct known_frame {
    uint64_t address;
    struct frame frame;
};

/* Results are cached, because elfutils scans all of a module's symbols for each lookup, and tables
 * share most of their stacks. */
bool symbols_find(struct image *image, uint64_t address, struct frame *out)
{
    enum { KNOWN_FRAMES = 4093 };
    if (!image->known_frames)
        image->known_frames = allocated(calloc(KNOWN_FRAMES, sizeof *image->known_frames));
    struct known_frame *known = &image->known_frames[address % KNOWN_FRAMES];
    if (known->address != address)
        *known = (struct known_frame){address, look_up(image, address)};
    *out = known->frame;
    return out->function != NULL;
}

const char *symbols_module(struct image *image, uint64_t address, uint64_t *within)
{
    Dwfl_Module *module = dwfl_addrmodule(image_dwfl(image), address);
    Dwarf_Addr bias = 0;
    if (module && !dwfl_module_getelf(module, &bias))
        dwfl_module_info(module, NULL, &bias, NULL, NULL, NULL, NULL, NULL);
    *within = address - bias;
    return basename(image_path_at(image, address));
}
