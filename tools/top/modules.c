#include "modules.h"

#include "messages.h"

#include "base/compiler.h"

#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef void load_fn(uint64_t address, const GElf_Phdr *header, void *context);

/* If a module begins at `start`, visits its loaded segments that have any of these flags. Its
 * program headers are on its first page, which is in a core even if the rest of its code is not. */
static void each_load(const struct image *image, uint64_t start, GElf_Word flags, load_fn *visit,
                      void *context)
{
    _Alignas(GElf_Phdr) char page[4096];
    if (!image_read(image, start, page, sizeof page))
        return;
    Elf *elf = elf_memory(page, sizeof page);
    uint64_t bias = 0;
    bool first = true;
    GElf_Phdr header;
    for (int i = 0; elf_kind(elf) == ELF_K_ELF && gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type != PT_LOAD)
            continue;
        if (first)
            bias = start - (header.p_vaddr - header.p_offset);
        first = false;
        if (header.p_flags & flags)
            visit(bias + header.p_vaddr, &header, context);
    }
    elf_end(elf);
}

/* ---- Variables ---- */

struct data_visit {
    data_fn *visit;
    void *context;
};

static void visit_data(uint64_t address, const GElf_Phdr *header, void *context)
{
    const struct data_visit *data = context;
    data->visit(address, header->p_filesz, data->context);
}

void modules_each_data(const struct image *image, data_fn *visit, void *context)
{
    for (size_t i = 0; i < image->start_count; i++)
        each_load(image, image->starts[i], PF_W, visit_data, &(struct data_visit){visit, context});
}

/* ---- Code ---- */

struct code_visit {
    struct image *image;
    struct segments segments;
};

static void read_build_id(Dwfl_Module *module, struct segment *out)
{
    const unsigned char *bits;
    GElf_Addr unused;
    dwfl_module_getelf(module, &unused);
    const int length = dwfl_module_build_id(module, &bits, &unused);
    for (int i = 0; i < length && length <= (int)sizeof out->build_id / 2; i++)
        snprintf(out->build_id + 2 * i, 3, "%02x", bits[i]);
}

static void add_code(uint64_t address, const GElf_Phdr *header, void *context)
{
    struct code_visit *code = context;
    struct segments *segments = &code->segments;
    const uint64_t page = (uint64_t)getpagesize();
    segments->items = with_room(segments->items, segments->count, sizeof *segments->items);
    struct segment *segment = &segments->items[segments->count++];
    *segment = (struct segment){
        .start = address - address % page,
        .limit = divide_up(address + header->p_memsz, page) * page,
        .file_offset = header->p_offset - address % page,
        .path = allocated(strdup(image_path_at(code->image, address))),
    };
    read_build_id(dwfl_addrmodule(image_dwfl(code->image), address), segment);
}

/* Whether the address is inside a module rather than at its start. A small file's first page may be
 * mapped once for each segment, and each of those mappings looks like the start of a module. */
static bool is_within_module(struct image *image, uint64_t address)
{
    Dwarf_Addr start = address;
    dwfl_module_info(dwfl_addrmodule(image_dwfl(image), address), NULL, &start, NULL, NULL, NULL,
                     NULL, NULL);
    return start != address;
}

/* The program lies below its libraries, and so comes first. */
struct segments modules_segments(struct image *image)
{
    struct code_visit code = {.image = image};
    for (size_t i = 0; i < image->start_count; i++) {
        if (!is_within_module(image, image->starts[i]))
            each_load(image, image->starts[i], PF_X, add_code, &code);
    }
    return code.segments;
}
