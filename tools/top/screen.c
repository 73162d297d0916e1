#include "screen.h"

#include "detail.h"
#include "header.h"
#include "help_page.h"
#include "list.h"
#include "paint.h"
#include "processes_page.h"

#include <curses.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ESCAPE = 27,
    /* The time between refreshes is at least this many times the CPU time that the last one
     * took. */
    IDLENESS = 10,
};

#define CONTROL(letter) ((letter)&0x1f)

/* Rates take two readings, so the second comes early. */
#define FIRST_INTERVAL (250 * MILLISECOND)

enum mode { IN_LIST, TYPING_FILTER, IN_DETAILS, IN_PROCESSES, IN_HELP };

struct screen {
    struct followed *followed;
    struct monitor monitor;
    uint64_t due; /* when to refresh next; 0 means at once, and again after FIRST_INTERVAL */

    enum mode mode;
    struct list list;
    struct page page;
    struct row_key detailed; /* the table that IN_DETAILS is about */
};

static bool shows_list(const struct screen *screen)
{
    return screen->mode == IN_LIST || screen->mode == TYPING_FILTER;
}

static void write_page(struct screen *screen)
{
    if (screen->mode == IN_DETAILS)
        detail_write(&screen->page, &screen->monitor, screen->detailed);
    else if (screen->mode == IN_PROCESSES)
        processes_page_write(&screen->page, screen->followed, &screen->monitor);
    else if (screen->mode == IN_HELP)
        help_page_write(&screen->page);
}

static void set_mode(struct screen *screen, enum mode mode)
{
    screen->mode = mode;
    page_clear(&screen->page);
    write_page(screen);
}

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

static bool is_backspace(int key)
{
    return key == KEY_BACKSPACE || key == '\b' || key == 0x7f;
}

static void list_from_top(struct screen *screen)
{
    list_rewind(&screen->list);
    list_arrange(&screen->list, &screen->monitor);
}

static void erase_last_character(char *text)
{
    const char *last = text;
    for (const char *rest = text; *rest; next_printable(&rest))
        last = rest;
    text[last - text] = '\0';
}

/* A character beyond ASCII comes as one key for each of its bytes. */
static void press_in_filter(struct screen *screen, int key)
{
    struct outline *outline = &screen->list.outline;
    const size_t length = strlen(outline->filter);
    if (is_enter(key) || key == ESCAPE)
        screen->mode = IN_LIST;
    if (key == ESCAPE || key == CONTROL('U')) {
        *outline->filter = '\0';
    } else if (is_backspace(key)) {
        erase_last_character(outline->filter);
    } else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof outline->filter) {
        outline->filter[length] = (char)key;
        outline->filter[length + 1] = '\0';
    } else {
        if (key > UCHAR_MAX && lines_for(key) != 0)
            list_move(&screen->list, lines_for(key));
        return;
    }
    list_from_top(screen);
}

static void enter_selection(struct screen *screen, bool may_close)
{
    const struct line *line = list_selection(&screen->list);
    if (line && line_is_group(line)) {
        list_set_open(&screen->list, &screen->monitor, line->role == CLOSED_GROUP || !may_close);
    } else if (line) {
        list_move(&screen->list, 0);
        screen->detailed = line->row->key;
        set_mode(screen, IN_DETAILS);
    }
}

static void press_in_list(struct screen *screen, int key)
{
    static const char order_keys[ORDERS] = {'m', 'a', 'w', 'e', 'f', 'n'};
    struct list *list = &screen->list;
    const char *order = key < CHAR_MAX ? memchr(order_keys, key, ORDERS) : NULL;
    if (order) {
        list->outline.order = (enum order)(order - order_keys);
        list_from_top(screen);
    } else if (is_enter(key) || key == KEY_RIGHT) {
        enter_selection(screen, key != KEY_RIGHT);
    } else if (key == KEY_LEFT) {
        list_set_open(list, &screen->monitor, false);
    } else if (key == '/') {
        screen->mode = TYPING_FILTER;
    } else if (key == ESCAPE) {
        *list->outline.filter = '\0';
        list_arrange(list, &screen->monitor);
    } else if (key == 'c') {
        screen->followed->follows_children = !screen->followed->follows_children;
        screen->due = 0;
    } else if (lines_for(key) != 0) {
        list_move(list, lines_for(key));
    }
}

/* False if it is time to quit. */
static bool press(struct screen *screen, int key)
{
    if (key == CONTROL('L'))
        clearok(curscr, TRUE);
    else if (screen->mode == TYPING_FILTER)
        press_in_filter(screen, key);
    else if (key == 'q' || key == 'Q')
        return false;
    else if (key == '?')
        set_mode(screen, screen->mode == IN_HELP ? IN_LIST : IN_HELP);
    else if (key == 'p')
        set_mode(screen, screen->mode == IN_PROCESSES ? IN_LIST : IN_PROCESSES);
    else if (screen->mode == IN_LIST)
        press_in_list(screen, key);
    else if (is_enter(key) || key == ESCAPE || key == KEY_LEFT || is_backspace(key))
        set_mode(screen, IN_LIST);
    else
        screen->page.first_shown += lines_for(key);
    return true;
}

/* ---- Drawing ---- */

static void draw_keys(const struct screen *screen)
{
    const struct outline *outline = &screen->list.outline;
    const bool is_typing = screen->mode == TYPING_FILTER;
    if (is_typing || *outline->filter)
        paint_line(LINES - 1, STRONG, "Filter: %s%s  (%zu of %zu)  %s  Esc clear", outline->filter,
                   is_typing ? "_" : "", outline->matches, screen->monitor.row_count,
                   is_typing ? "Enter keep" : "q quit  ? help  / change");
    else
        paint_line(
            LINES - 1, PLAIN,
            "q quit  ? help  Enter open  / filter  p processes  c children  m a w e f n sort");
}

/* The header may take up to a third of the window. A very short window leaves out the bottom line,
 * which lists the keys. */
static void draw_list(struct screen *screen)
{
    const bool with_keys = LINES >= 6 || screen->mode == TYPING_FILTER;
    const int top =
        header_draw(screen->followed, &screen->monitor, screen->list.outline.order, LINES / 3);
    list_draw(&screen->list, &screen->monitor, top, LINES - with_keys);
    if (with_keys)
        draw_keys(screen);
}

static void draw(struct screen *screen)
{
    erase();
    if (shows_list(screen))
        draw_list(screen);
    else
        page_draw(&screen->page);
    refresh();
}

/* ---- The loop ---- */

static uint64_t time_worked(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static void refresh_figures(struct screen *screen, uint64_t interval)
{
    const uint64_t began = tally_now(), worked = time_worked();
    const bool is_first = screen->due == 0;
    followed_refresh(screen->followed);
    monitor_refresh(&screen->monitor);
    list_arrange(&screen->list, &screen->monitor);
    write_page(screen);
    screen->due = began + (is_first ? min_u64(interval, FIRST_INTERVAL)
                                    : max_u64(interval, IDLENESS * (time_worked() - worked)));
}

/* getch() returns ERR both on a timeout and when the terminal has hung up. After an ERR, an event
 * from poll() is taken to mean a hang-up. */
static bool has_hung_up(FILE *keyboard)
{
    struct pollfd state = {.fd = fileno(keyboard)};
    return poll(&state, 1, 0) > 0;
}

static void loop(struct followed *followed, uint64_t interval, FILE *keyboard)
{
    struct screen screen = {.followed = followed, .monitor.targets = &followed->targets};
    for (;;) {
        if (tally_now() >= screen.due)
            refresh_figures(&screen, interval);
        draw(&screen);
        timeout((int)divide_up(screen.due - min_u64(tally_now(), screen.due), MILLISECOND));
        const int key = getch();
        if (key == ERR ? has_hung_up(keyboard) : !press(&screen, key))
            break;
    }
    page_clear(&screen.page);
    list_free(&screen.list);
    monitor_free(&screen.monitor);
}

bool screen_run(struct followed *followed, uint64_t interval)
{
    if (!isatty(STDOUT_FILENO))
        return false;
    /* If the standard input is not the terminal, as under xargs, read keys from /dev/tty. */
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
        loop(followed, interval, keyboard);
    }
    if (terminal) {
        endwin();
        delscreen(terminal);
    }
    if (keyboard && keyboard != stdin)
        fclose(keyboard);
    return is_fit;
}
