/* An image is the memory of a running process, or of a core file. Nothing here knows of tally. */
#ifndef TALLY_TOP_IMAGE_H
#define TALLY_TOP_IMAGE_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct image;

/* The operations that differ between a process and a core. */
struct image_kind {
    /* Copies up to `bytes` from `address`, stopping at the first unreadable byte. Returns how many
     * it copied. */
    size_t (*read)(const struct image *image, uint64_t address, void *out, size_t bytes);
    /* Tells elfutils which programs and libraries are loaded. NULL if that cannot be learnt. */
    Dwfl *(*report)(struct image *image);
    void (*close)(struct image *image);
};

struct image {
    const struct image_kind *kind;
    char *title;      /* for messages: "process 12", or the file's name */
    pid_t pid;        /* 0 if a core does not say */
    char command[17]; /* as the kernel has it */

    /* Every address at which a program or library may begin. */
    uint64_t *starts;
    size_t start_count;

    bool is_core, is_truncated;
    bool has_ended;        /* the process has ended, even if another keeps its memory readable */
    uint64_t dumped_at;    /* the date of a core's file, in nanoseconds since 1970 */
    uint64_t clock_offset; /* what to add to our monotonic clock to get a running process's */

    Dwfl *dwfl;
    bool reported;
    struct known_frame *known_frames; /* symbols.c's cache */
};

/* Each complains if it returns NULL. Given a thread's id, process_open() opens its process. */
struct image *process_open(pid_t pid);
struct image *core_open(const char *path);

void image_close(struct image *image);

static inline bool image_read(const struct image *image, uint64_t address, void *out, size_t bytes)
{
    return image->kind->read(image, address, out, bytes) == bytes;
}

void image_add_start(struct image *image, uint64_t start);

/* The elfutils handle for the image's programs and libraries, or NULL. It is made on first use,
 * because making it for a core opens other files. */
Dwfl *image_dwfl(struct image *image);

/* The file that is loaded at an address, or "". */
const char *image_path_at(struct image *image, uint64_t address);

#endif
