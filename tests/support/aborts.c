#include "aborts.h"

#include "suite.h"
#include "workers.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

void require_abort(void (*mistake)(const void *context), const void *context, const char *call,
                   const char *words)
{
    FILE *errors = tmpfile();
    require(errors);
    const pid_t child = spawn();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(fileno(errors), STDERR_FILENO);
        mistake(context);
        _exit(0);
    }
    const int status = reap(child);
    char message[512] = "";
    require(pread(fileno(errors), message, sizeof message - 1, 0) >= 0);
    fclose(errors);

    char start[128];
    snprintf(start, sizeof start, "tally: %s: ", call);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT,
                  "%s did not abort: status %#x, '%s'", call, (unsigned)status, message);
    ck_assert_msg(strstr(message, start) && strstr(message, words),
                  "expected '%s' and '%s' in '%s'", start, words, message);
}
