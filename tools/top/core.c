/* A core file, from the kernel or from gcore. Its tables can be read with no other file at hand. */
#include "image.h"
#include "messages.h"

#include "base/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

/* A range of the process's memory, and its offset in the core file. */
struct extent {
    uint64_t address, bytes, offset;
};

struct core {
    struct image image;
    int file;
    Elf *elf;
    struct extent *extents; /* by address */
    size_t extent_count;
};

/* ---- Memory ---- */

static int by_address(const void *a, const void *b)
{
    const struct extent *first = a, *second = b;
    return (first->address > second->address) - (first->address < second->address);
}

static int holds_address(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct extent *extent = item;
    return address < extent->address ? -1 : address - extent->address >= extent->bytes;
}

static size_t read_memory(const struct image *image, uint64_t address, void *out, size_t bytes)
{
    const struct core *core = (const void *)image;
    size_t done = 0;
    while (done < bytes && core->extents) {
        const struct extent *extent =
            bsearch(&address, core->extents, core->extent_count, sizeof *extent, holds_address);
        if (!extent)
            break;
        const uint64_t within = address - extent->address;
        const ssize_t got =
            pread(core->file, (char *)out + done, min_u64(bytes - done, extent->bytes - within),
                  (off_t)(extent->offset + within));
        if (got <= 0)
            break;
        done += (size_t)got;
        address += (size_t)got;
    }
    return done;
}

static Dwfl *report(struct image *image)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    Dwfl *dwfl = allocated(dwfl_begin(&callbacks));
    dwfl_core_file_report(dwfl, ((struct core *)image)->elf, NULL);
    dwfl_report_end(dwfl, NULL, NULL);
    return dwfl;
}

static void close_file(struct image *image)
{
    struct core *core = (void *)image;
    elf_end(core->elf);
    close(core->file);
    free(core->extents);
}

/* ---- Opening ---- */

static void read_notes(struct core *core, const GElf_Phdr *header)
{
    Elf_Data *notes =
        elf_getdata_rawchunk(core->elf, (int64_t)header->p_offset, header->p_filesz, ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, name, body; notes && (at = gelf_getnote(notes, at, &note, &name, &body));) {
        struct elf_prpsinfo about;
        if (note.n_type != NT_PRPSINFO || note.n_descsz != sizeof about)
            continue;
        memcpy(&about, (const char *)notes->d_buf + body, sizeof about);
        core->image.pid = about.pr_pid;
        memcpy(core->image.command, about.pr_fname, sizeof about.pr_fname);
    }
}

static void read_headers(struct core *core, uint64_t file_bytes)
{
    size_t count = 0;
    bool seen_notes = false;
    core->image.is_truncated = elf_getphdrnum(core->elf, &count) != 0 || count == 0;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(core->elf, (int)i, &header)) {
            core->image.is_truncated = true;
            break;
        }
        const uint64_t present =
            min_u64(header.p_filesz, file_bytes - min_u64(header.p_offset, file_bytes));
        core->image.is_truncated |= present < header.p_filesz;
        if (header.p_type == PT_NOTE && !seen_notes) {
            read_notes(core, &header);
            seen_notes = true;
        }
        if (header.p_type == PT_LOAD && present > 0) {
            core->extents = with_room(core->extents, core->extent_count, sizeof *core->extents);
            core->extents[core->extent_count++] =
                (struct extent){header.p_vaddr, present, header.p_offset};
            image_add_start(&core->image, header.p_vaddr);
        }
    }
    if (core->extents)
        qsort(core->extents, core->extent_count, sizeof *core->extents, by_address);
}

static bool examine(struct core *core)
{
    const char *path = core->image.title;
    struct stat file;
    if (core->file < 0 || fstat(core->file, &file) != 0)
        return complain("cannot open %s: %s; %s", path, strerror(errno),
                        errno == EACCES ? "run tally-top as its owner, or with sudo"
                                        : "give --core the path of a core file");
    if (!S_ISREG(file.st_mode))
        return complain("%s is not a regular file: save the core to one, and name that", path);
    core->elf = elf_begin(core->file, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (!gelf_getehdr(core->elf, &header) || header.e_type != ET_CORE)
        return complain("%s is not a core file: make one with gcore, or if this one is compressed, "
                        "unpack it, as coredumpctl dump -o FILE does",
                        path);
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return complain("%s is from a 32-bit process, so it has no tally in it: name the core of a "
                        "64-bit one",
                        path);
    read_headers(core, (uint64_t)file.st_size);
    core->image.dumped_at = (uint64_t)file.st_mtim.tv_sec * SECOND + (uint64_t)file.st_mtim.tv_nsec;
    return true;
}

struct image *core_open(const char *path)
{
    static const struct image_kind kind = {read_memory, report, close_file};
    struct core *core = allocated(malloc(sizeof *core));
    *core = (struct core){
        .image = {.kind = &kind, .title = allocated(strdup(path)), .is_core = true},
        .file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK),
    };
    if (examine(core))
        return &core->image;
    image_close(&core->image);
    return NULL;
}
