#include "io/preview/canvas.h"

#include "core/numbers.h"

enum { GLYPH_COLUMNS = 5, GLYPH_ROWS = 7, DOT = 2 };

/* Rows from the top, with a space after each. */
static const char *const GLYPHS[128] = {
    ['0'] = ".###. #...# #...# #...# #...# #...# .###.", ['1'] = "..#.. .##.. #.#.. ..#.. ..#.. ..#.. #####",
    ['2'] = ".###. #...# ....# ..##. .#... #.... #####", ['3'] = "####. ....# ....# .###. ....# ....# ####.",
    ['4'] = "#..#. #..#. #..#. ##### ...#. ...#. ...#.", ['5'] = "##### #.... #.... ####. ....# ....# ####.",
    ['6'] = ".###. #.... #.... ####. #...# #...# .###.", ['7'] = "##### ....# ...#. ...#. ..#.. ..#.. ..#..",
    ['8'] = ".###. #...# #...# .###. #...# #...# .###.", ['9'] = ".###. #...# #...# .#### ....# ....# .###.",
    ['.'] = "..... ..... ..... ..... ..... .##.. .##..", ['-'] = "..... ..... ..... .#### ..... ..... .....",
    ['+'] = "..... ..#.. ..#.. ##### ..#.. ..#.. .....", ['='] = "..... ..... ##### ..... ##### ..... .....",
    ['*'] = "..... ..... .#.#. ..#.. .#.#. ..... .....", ['>'] = "..... ..#.. ...#. ##### ...#. ..#.. .....",
    ['^'] = "..#.. .###. #.#.# ..#.. ..#.. ..#.. ..#..", ['N'] = "#...# ##..# ##..# #.#.# #..## #..## #...#",
    ['a'] = "..... ..... .###. ....# .#### #...# .####", ['e'] = "..... ..... .###. #...# ##### #.... .####",
    ['m'] = "..... ..... ####. #.#.# #.#.# #.#.# #.#.#", ['x'] = "..... ..... #...# .#.#. ..#.. .#.#. #...#",
    ['y'] = "..... ..... #...# .#.#. ..#.. ..#.. ##...", ['z'] = "..... ..... ##### ...#. ..#.. .#... #####",
};

void tl_fill_rectangle(tl_canvas *canvas, int left, int top, int width, int height, uint8_t grey)
{
    for (int64_t y = tl_max(top, 0); y < tl_min(top + height, canvas->height); y++)
        for (int64_t x = tl_max(left, 0); x < tl_min(left + width, canvas->width); x++)
            canvas->pixels[y * canvas->width + x] = grey;
}

void tl_draw_text(tl_canvas *canvas, int left, int top, const char *text, uint8_t grey)
{
    for (; *text; text++, left += TL_LETTER_WIDTH) {
        const char *glyph = GLYPHS[(unsigned char)*text % TL_COUNT_OF(GLYPHS)];
        for (int row = 0; glyph && row < GLYPH_ROWS; row++)
            for (int column = 0; column < GLYPH_COLUMNS; column++)
                if (glyph[row * (GLYPH_COLUMNS + 1) + column] == '#')
                    tl_fill_rectangle(canvas, left + column * DOT, top + row * DOT, DOT, DOT, grey);
    }
}
