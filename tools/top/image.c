#include "image.h"

#include "messages.h"

#include <stdlib.h>

void image_add_start(struct image *image, uint64_t start)
{
    image->starts = with_room(image->starts, image->start_count, sizeof *image->starts);
    image->starts[image->start_count++] = start;
}

Dwfl *image_dwfl(struct image *image)
{
    if (!image->reported)
        image->dwfl = image->kind->report(image);
    image->reported = true;
    return image->dwfl;
}

const char *image_path_at(struct image *image, uint64_t address)
{
    Dwfl_Module *module = dwfl_addrmodule(image_dwfl(image), address);
    const char *file = NULL;
    const char *name = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, &file, NULL);
    return !name ? "" : *name != '/' && file ? file : name;
}

void image_close(struct image *image)
{
    dwfl_end(image->dwfl);
    image->kind->close(image);
    free(image->known_frames);
    free(image->starts);
    free(image->title);
    free(image);
}
