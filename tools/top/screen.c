#include "screen.h"

#include "detail.h"
#include "list.h"
#include "paint.h"

#include <curses.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ESCAPE = 27,
    /* However many tables there are, refreshing takes at most one part in this many of the time. */
    IDLENESS = 10,
};

/* Rates take two readings, so the second comes early. */
#define FIRST_INTERVAL (250 * MILLISECOND)

struct screen {
    struct watch watch;
    struct list_screen list;
    struct detail_screen detail;
};

/* ---- Keys ---- */

static long lines_for(int key)
{
    const long page = LINES > 6 ? LINES - 5 : 1;
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -page;
    case KEY_NPAGE:
    case ' ':
        return page;
    case KEY_HOME:
    case 'g':
        return -INT_MAX;
    case KEY_END:
    case 'G':
        return INT_MAX;
    default:
        return 0;
    }
}

static bool is_enter(int key)
{
    return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static void press_in_list(struct screen *screen, int key)
{
    static const char order_keys[ORDERS] = {'m', 'a', 'e', 'f', 'n'};
    struct list_screen *list = &screen->list;
    const char *order = key < CHAR_MAX ? memchr(order_keys, key, ORDERS) : NULL;
    if (order) {
        *list = (struct list_screen){.order = (enum order)(order - order_keys), .rows = list->rows};
        list_arrange(list, &screen->watch);
    } else if ((is_enter(key) || key == KEY_RIGHT) && list->count > 0) {
        list_move(list, 0);
        detail_open(&screen->detail, list->rows[list->selected]);
    } else if (lines_for(key) != 0) {
        list_move(list, lines_for(key));
    }
}

/* False if it is time to quit. */
static bool press(struct screen *screen, int key)
{
    if (key == 'q' || key == 'Q')
        return false;
    if (key == ('L' & 0x1f))
        clearok(curscr, TRUE);
    else if (!screen->detail.target)
        press_in_list(screen, key);
    else if (is_enter(key) || key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE)
        detail_close(&screen->detail);
    else
        screen->detail.first_shown += lines_for(key);
    return true;
}

/* ---- The loop ---- */

static uint64_t time_worked(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* Returns when the next one is due. */
static uint64_t refresh_figures(struct screen *screen, uint64_t interval)
{
    const uint64_t began = tally_now(), worked = time_worked();
    const bool is_first = !screen->list.rows;
    watch_refresh(&screen->watch);
    list_arrange(&screen->list, &screen->watch);
    if (screen->detail.target)
        detail_refresh(&screen->detail);
    return began + (is_first ? min_u64(interval, FIRST_INTERVAL)
                             : max_u64(interval, IDLENESS * (time_worked() - worked)));
}

static void draw(struct screen *screen)
{
    erase();
    if (screen->detail.target)
        detail_draw(&screen->detail);
    else
        list_draw(&screen->list, &screen->watch);
    refresh();
}

/* ncurses cannot tell a terminal that has gone from one on which no key was pressed. */
static bool has_hung_up(FILE *keyboard)
{
    struct pollfd state = {.fd = fileno(keyboard)};
    return poll(&state, 1, 0) > 0;
}

static void loop(const struct targets *targets, uint64_t interval, FILE *keyboard)
{
    struct screen screen = {.watch.targets = targets};
    for (uint64_t due = 0;;) {
        if (tally_now() >= due)
            due = refresh_figures(&screen, interval);
        draw(&screen);
        timeout((int)divide_up(due - min_u64(tally_now(), due), MILLISECOND));
        const int key = getch();
        if (key == ERR ? has_hung_up(keyboard) : !press(&screen, key))
            break;
    }
    detail_close(&screen.detail);
    free(screen.list.rows);
    watch_free(&screen.watch);
}

bool screen_run(const struct targets *targets, uint64_t interval)
{
    if (!isatty(STDOUT_FILENO))
        return false;
    /* Under xargs the standard input is something else. */
    FILE *keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    SCREEN *terminal = keyboard ? newterm(NULL, stdout, keyboard) : NULL;
    const bool is_fit = terminal && tigetstr("cup");
    if (is_fit) {
        cbreak();
        noecho();
        keypad(stdscr, TRUE);
        set_escdelay(50);
        curs_set(0);
        paint_begin();
        loop(targets, interval, keyboard);
    }
    if (terminal) {
        endwin();
        delscreen(terminal);
    }
    if (keyboard && keyboard != stdin)
        fclose(keyboard);
    return is_fit;
}
