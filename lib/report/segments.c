#include "report/segments.h"

#include "base/lock.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t align_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void read_notes(const unsigned char *notes, const Elf64_Phdr *header, struct segment *out)
{
    const size_t alignment = header->p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= header->p_memsz;) {
        Elf64_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        const unsigned char *name = notes + at + sizeof note;
        const size_t body = align_up(at + sizeof note + note.n_namesz, alignment);
        if (body + note.n_descsz <= header->p_memsz && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == 4 && memcmp(name, "GNU", 4) == 0 &&
            note.n_descsz <= sizeof out->build_id / 2) {
            for (size_t i = 0; i < note.n_descsz; i++)
                snprintf(out->build_id + 2 * i, 3, "%02x", notes[body + i]);
        }
        at = align_up(body + note.n_descsz, alignment);
    }
}

static void find_build_id(const struct dl_phdr_info *object, struct segment *out)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        if (header->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            read_notes((const void *)(object->dlpi_addr + header->p_vaddr), header, out);
    }
}

/* The loader gives the program itself no name. */
static char *path_of(const struct dl_phdr_info *object)
{
    char path[PATH_MAX] = "";
    if (object->dlpi_name && *object->dlpi_name)
        return strdup(object->dlpi_name);
    return strdup(readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? path : "");
}

static int add_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct segments *segments = context;
    const uint64_t page = (uint64_t)getpagesize();
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        struct segment *items = reallocarray(segments->items, segments->count + 1, sizeof *items);
        if (!items)
            return -1;
        segments->items = items;
        /* In whole pages, as the kernel maps it and as pprof expects. */
        const uint64_t start = object->dlpi_addr + header->p_vaddr;
        struct segment *segment = &items[segments->count++];
        *segment = (struct segment){
            .start = start - start % page,
            .limit = align_up(start + header->p_memsz, page),
            .file_offset = header->p_offset - start % page,
            .path = path_of(object),
        };
        if (!segment->path)
            return -1;
        find_build_id(object, segment);
    }
    return 0;
}

/* dl_iterate_phdr() holds a lock of glibc's, which the child of a fork would find held for ever.
 * This outer lock makes a fork wait until it has returned. */
static struct lock lock;

FORK_GUARD(guard, .lock = &lock);

bool tally_segments_find(struct segments *segments)
{
    *segments = (struct segments){0};
    lock_acquire(&lock);
    tally_fork_exemption_begin();
    const bool found = dl_iterate_phdr(add_object, segments) == 0;
    tally_fork_exemption_end();
    lock_release(&lock);
    return found;
}

void tally_segments_free(struct segments *segments)
{
    for (size_t i = 0; i < segments->count; i++)
        free(segments->items[i].path);
    free(segments->items);
}
