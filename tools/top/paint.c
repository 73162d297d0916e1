#include "paint.h"

#include "messages.h"

#include <curses.h>
#include <stdarg.h>
#include <stdlib.h>

static const struct {
    attr_t attributes;
    short foreground, background; /* -1 for the terminal's own */
    attr_t without_colours;
} styles[STYLES] = {
    [PLAIN] = {A_NORMAL, -1, -1, A_NORMAL},
    [STRONG] = {A_BOLD, -1, -1, A_BOLD},
    [FAINT] = {A_DIM, -1, -1, A_DIM},
    [HEADING] = {A_REVERSE, -1, -1, A_REVERSE},
    [SELECTED] = {A_NORMAL, COLOR_BLACK, COLOR_CYAN, A_REVERSE | A_BOLD},
    [ALARMING] = {A_BOLD, COLOR_RED, -1, A_BOLD},
};

static bool coloured;

void paint_begin(void)
{
    const char *refusal = getenv("NO_COLOR");
    coloured =
        !(refusal && *refusal) && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short style = 0; coloured && style < STYLES; style++)
        init_pair((short)(style + 1), styles[style].foreground, styles[style].background);
}

static void use_style(enum style style)
{
    attr_set(coloured ? styles[style].attributes : styles[style].without_colours,
             (short)(coloured ? style + 1 : 0), NULL);
}

int paint_width(const char *text)
{
    int width = 0;
    while (*text)
        width += wcwidth(next_printable(&text));
    return width;
}

int paint_text(int line, int column, int width, enum style style, const char *text)
{
    const int end = column + width < COLS ? column + width : COLS;
    if (column >= end || move(line, column) == ERR)
        return column;
    const bool is_cut = column + paint_width(text) > end;
    use_style(style);
    while (*text) {
        const wchar_t character = next_printable(&text);
        if (column + wcwidth(character) > end - is_cut)
            break;
        addnwstr(&character, 1);
        column += wcwidth(character);
    }
    if (is_cut)
        addch('+');
    return column + is_cut;
}

void paint_line(int line, enum style style, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): a false alarm */
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    use_style(style);
    mvhline(line, 0, ' ', COLS);
    paint_text(line, 0, COLS, style, text);
}

size_t paint_fit(const char *text, int width)
{
    const char *rest = text, *last_gap = NULL;
    for (int used = 0; *rest;) {
        const char *here = rest;
        if (*here == ' ' && here > text && here[-1] != ' ')
            last_gap = here;
        used += wcwidth(next_printable(&rest));
        if (used > width && here > text)
            return (size_t)((last_gap ? last_gap : here) - text);
    }
    return (size_t)(rest - text);
}
