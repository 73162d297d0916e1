/* Knows nothing of tally. Loads each plugin that it is given, and calls its serve().
 *
 * With MAP_AGAIN="OFFSET BYTES" it first maps that part of the plugin's file just below the plugin,
 * as a backtrace library may. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void map_again(const void *symbol, char *part)
{
    const off_t offset = strtol(part, &part, 10);
    const size_t bytes = strtoul(part, NULL, 10);
    Dl_info plugin;
    if (!dladdr(symbol, &plugin))
        abort();
    const int file = open(plugin.dli_fname, O_RDONLY);
    char *place = (char *)plugin.dli_fbase - bytes;
    while (mmap(place, bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE, file, offset) != place)
        place -= getpagesize();
    close(file);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        void *found = plugin ? dlsym(plugin, "serve") : NULL;
        if (!found) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        char *part = getenv("MAP_AGAIN");
        if (part)
            map_again(found, part);
        void (*serve)(void);
        memcpy(&serve, &found, sizeof serve);
        serve();
    }
}
