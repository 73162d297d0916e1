/* A musl system has a libgcc of its own. Debian's musl-gcc borrows glibc's, whose unwinder asks
 * glibc where the unwind tables of an address are. other-machines gives it this answer instead. */
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* The start of glibc's struct dl_find_object. The unwinder reads only the last of these. */
struct found_object {
    uint64_t flags;
    uintptr_t map_start, map_end, link_map, unwind_tables;
};

struct search {
    uintptr_t address;
    struct found_object *found;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    const struct search *search = context;
    bool holds_address = false;
    *search->found = (struct found_object){0};
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz)
            holds_address = true;
        if (segment->p_type == PT_GNU_EH_FRAME)
            search->found->unwind_tables = start;
    }
    return holds_address;
}

int find_object(uintptr_t address, struct found_object *found) __asm__("_dl_find_object");

int find_object(uintptr_t address, struct found_object *found)
{
    return dl_iterate_phdr(search_object, &(struct search){address, found}) ? 0 : -1;
}
