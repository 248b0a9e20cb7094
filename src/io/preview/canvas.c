#include "io/preview/canvas.h"

#include "core/numbers.h"
#include "io/writer.h"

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
    ['b'] = "#.... #.... ####. #...# #...# #...# ####.", ['c'] = "..... ..... .#### #.... #.... #.... .####",
    ['d'] = "....# ....# .#### #...# #...# #...# .####", ['f'] = "..### .#... ####. .#... .#... .#... .#...",
    ['g'] = "..... .#### #...# #...# .#### ....# .###.", ['h'] = "#.... #.... ####. #...# #...# #...# #...#",
    ['i'] = "..#.. ..... .##.. ..#.. ..#.. ..#.. .###.", ['j'] = "...#. ..... ..##. ...#. ...#. #..#. .##..",
    ['k'] = "#.... #.... #..#. #.#.. ##... #.#.. #..#.", ['l'] = ".##.. ..#.. ..#.. ..#.. ..#.. ..#.. .###.",
    ['n'] = "..... ..... ####. #...# #...# #...# #...#", ['o'] = "..... ..... .###. #...# #...# #...# .###.",
    ['p'] = "..... ..... ####. #...# ####. #.... #....", ['q'] = "..... ..... .#### #...# .#### ....# ....#",
    ['r'] = "..... ..... #.### ##... #.... #.... #....", ['s'] = "..... ..... .#### #.... .###. ....# ####.",
    ['t'] = ".#... .#... ####. .#... .#... .#... ..###", ['u'] = "..... ..... #...# #...# #...# #...# .####",
    ['v'] = "..... ..... #...# #...# #...# .#.#. ..#..", ['w'] = "..... ..... #...# #...# #.#.# #.#.# .#.#.",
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

tl_status tl_save_canvas(const char *path, bool overwrite, const tl_canvas *canvas, tl_error *error)
{
    tl_array picture = tl_host_array(canvas->pixels, TL_UINT8, 1, canvas->height, canvas->width);
    tl_writer_options options = tl_writer_defaults();
    options.overwrite = overwrite;
    tl_writer *writer = NULL;
    TL_TRY(tl_writer_open_one(path, picture.type, picture.shape, &options, &writer, error));
    tl_status status = tl_writer_append(writer, &picture, error);
    if (status == TL_OK) status = tl_writer_finish(writer, error);
    tl_writer_free(writer);
    return status;
}
