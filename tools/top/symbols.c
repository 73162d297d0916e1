#include "symbols.h"

#include <string.h>

bool symbols_find(struct image *image, uint64_t address, struct frame *out)
{
    Dwfl_Module *module = dwfl_addrmodule(image_dwfl(image), address);
    *out = (struct frame){.function = module ? dwfl_module_addrname(module, address) : NULL};
    if (!out->function)
        return false;
    Dwfl_Line *line = dwfl_module_getsrc(module, address);
    const char *file = line ? dwfl_lineinfo(line, NULL, &out->line, NULL, NULL, NULL) : NULL;
    out->file = file ? file : "";
    return true;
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
