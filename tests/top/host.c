/* Knows nothing of tally. Loads each plugin that it is given, and calls its serve(). */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        void *found = plugin ? dlsym(plugin, "serve") : NULL;
        if (!found) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        void (*serve)(void);
        memcpy(&serve, &found, sizeof serve);
        serve();
    }
}
