/* Putting text on the screen. Control characters are replaced and long text is cut off, so no
 * string can send commands to the terminal or spill out of its space. */
#ifndef TALLY_TOP_PAINT_H
#define TALLY_TOP_PAINT_H

#include <stddef.h>

enum style { PLAIN, STRONG, FAINT, HEADING, SELECTED, ALARMING, STYLES };

/* Call this after ncurses has started. */
void paint_begin(void);

/* How many columns of the screen the text takes. */
int paint_width(const char *text);

/* Text that is wider than `width` is cut off, and ends in a plus sign. Returns the next column. */
int paint_text(int line, int column, int width, enum style style, const char *text);

/* Paints formatted text from the left edge, and fills the rest of the line in the same style. */
__attribute__((format(printf, 3, 4))) void paint_line(int line, enum style style,
                                                      const char *format, ...);

/* How many bytes of the text go on a line of this width, broken between words if possible. */
size_t paint_fit(const char *text, int width);

#endif
