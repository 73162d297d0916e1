#include <stdio.h>
#include <tally/tally.h>

int main(void)
{
    tally_table *ports = tally_str_new(NULL); /* any thread may use it, with no lock */
    uint64_t port;
    if (ports && tally_cstr_put(ports, "ssh", 22, NULL) >= 0 && tally_cstr_get(ports, "ssh", &port))
        printf("ssh is port %d\n", (int)port);
    tally_free(ports);
}
