#include "geometry/scan.h"
#include "io/scan/table.h"

#include <inttypes.h>

/* A first column that numbers the views would otherwise pass for shifts of hundreds of pixels. */
static bool starts_with_index(const tl_number_table *table)
{
    enum { FEWEST_ROWS = 8 };
    const int64_t rows = table->count / table->width;
    const double first = table->numbers[0];
    for (int64_t row = 0; row < rows; row++)
        if (table->numbers[row * table->width] != first + (double)row) return false;
    return rows >= FEWEST_ROWS && (first == 0 || first == 1);
}

tl_status tl_load_shift_table(const char *path, tl_number_table *table, tl_error *error)
{
    TL_TRY(tl_load_table(path, TL_TABLE_SHIFTS, table, error));
    if (table->count == 0) return TL_FAIL(error, TL_ERROR_INPUT, "%s: the file holds no shifts", path);
    if (table->width != 2 && table->width != TL_SHIFT_NUMBERS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: the count of numbers in a row is %" PRId64
                       ", but a shift is a column and a row, and perhaps a turn",
                       path, table->width);
    if (starts_with_index(table))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s: the first column counts the views; give the table the titles view, column and row", path);
    return TL_OK;
}
