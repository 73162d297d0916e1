/* Putting text on the screen. Whatever it holds, it stays text and stays in its place. */
#ifndef TALLY_TOP_PAINT_H
#define TALLY_TOP_PAINT_H

#include <stddef.h>

enum style { PLAIN, STRONG, FAINT, HEADING, SELECTED, ALARMING, STYLES };

/* After ncurses has started. */
void paint_begin(void);

/* The columns that it takes. */
int paint_width(const char *text);

/* Text that is wider than `width` is cut off, and ends in a plus sign. Returns the next column. */
int paint_text(int line, int column, int width, enum style style, const char *text);

/* The same from the left edge, with the style carried to the right edge. */
__attribute__((format(printf, 3, 4))) void paint_line(int line, enum style style,
                                                      const char *format, ...);

/* How many bytes of the text go on a line of this width, broken between words if possible. */
size_t paint_fit(const char *text, int width);

#endif
