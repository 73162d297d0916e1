#include "remote.h"

#include "messages.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Small reads go through a cache of blocks, because a system call costs more than copying a
     * block, and a small table's parts mostly lie together. The block size divides any page size,
     * so a block is either all readable or all missing. */
    BLOCK_BYTES = 4096,
    BLOCKS = 128,
    /* The bytes that one job may fetch. Sampling the buckets of an enormous table takes under 1 MB,
     * and a chain of 100,000 entries takes 4 MB each time that it is followed. */
    ALLOWANCE = 64 << 20,
    CHARGE_FOR_A_FETCH = 64,
};

static struct {
    struct image *image;
    bool failed;
    uint64_t round, spent, spent_before;
    void **copies;
    size_t copy_count;
    struct block {
        uint64_t address, round;
        char bytes[BLOCK_BYTES];
    } blocks[BLOCKS];
} job;

void remote_begin(struct image *image)
{
    for (size_t i = 0; i < job.copy_count; i++)
        free(job.copies[i]);
    free(job.copies);
    job.copies = NULL;
    job.copy_count = 0;
    job.image = image;
    job.failed = false;
    job.spent_before = job.spent;
    remote_renew();
}

void remote_renew(void)
{
    job.round++;
}

bool remote_expect(bool condition)
{
    job.failed |= !condition;
    return !job.failed;
}

uint64_t remote_spent(void)
{
    return job.spent;
}

static bool read_cached(uint64_t address, char *out, size_t bytes)
{
    while (bytes > 0) {
        const uint64_t within = address % BLOCK_BYTES, start = address - within;
        struct block *block = &job.blocks[start / BLOCK_BYTES % BLOCKS];
        if (block->address != start || block->round != job.round) {
            block->round = 0;
            if (!image_read(job.image, start, block->bytes, BLOCK_BYTES))
                return false;
            block->address = start;
            block->round = job.round;
        }
        const size_t part = min_u64(bytes, BLOCK_BYTES - within);
        out = mempcpy(out, block->bytes + within, part);
        address += part;
        bytes -= part;
    }
    return true;
}

static bool fetch(uint64_t address, void *out, size_t bytes, bool alone)
{
    job.spent += bytes + CHARGE_FOR_A_FETCH;
    if (remote_expect(job.spent - job.spent_before <= ALLOWANCE) &&
        remote_expect(alone ? image_read(job.image, address, out, bytes)
                            : read_cached(address, out, bytes)))
        return true;
    memset(out, 0, bytes);
    return false;
}

bool remote_read(uint64_t address, void *out, size_t bytes)
{
    return fetch(address, out, bytes, bytes > BLOCK_BYTES);
}

bool remote_read_alone(uint64_t address, void *out, size_t bytes)
{
    return fetch(address, out, bytes, true);
}

/* Each copy is an allocation of its own, so that a sanitizer sees any reading past its end. */
static void *new_copy(size_t bytes)
{
    void *copy;
    if (posix_memalign(&copy, 2 * CACHE_LINE, max_u64(bytes, 1)) != 0)
        copy = NULL;
    job.copies = with_room(job.copies, job.copy_count, sizeof *job.copies);
    return job.copies[job.copy_count++] = allocated(copy);
}

void *remote_copy(const void *address, size_t bytes)
{
    void *copy = new_copy(bytes);
    remote_read(as_bits(address), copy, bytes);
    return copy;
}

/* A core leaves out read-only data, such as the name of the function that made a table. This reads
 * such a string from the file of the program or library instead. */
static void copy_text_from_file(uint64_t address, char *out, size_t most)
{
    Dwarf_Addr within = address, bias;
    Dwfl_Module *module = dwfl_addrmodule(image_dwfl(job.image), address);
    Elf_Scn *section = module ? dwfl_module_address_section(module, &within, &bias) : NULL;
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    if (data && data->d_buf && within < data->d_size)
        strncpy(out, (const char *)data->d_buf + within, min_u64(most, data->d_size - within));
}

const char *remote_text(const char *address, size_t most)
{
    if (!address)
        return NULL;
    char *copy = memset(new_copy(most + 1), 0, most + 1);
    for (size_t length = 0; length < most && strlen(copy) == length;) {
        const uint64_t next = as_bits(address) + length;
        const size_t part = min_u64(most - length, BLOCK_BYTES - next % BLOCK_BYTES);
        if (!read_cached(next, copy + length, part)) {
            if (job.image->is_core)
                copy_text_from_file(as_bits(address), copy, most);
            break;
        }
        length += part;
    }
    return copy;
}
