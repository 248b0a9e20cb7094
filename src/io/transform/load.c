/* An affine map from a file, which is a bare matrix or one of ITK's. */
#include "geometry/affine.h"
#include "io/path.h"
#include "io/scan/table.h"
#include "io/text.h"
#include "io/transform/itk.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROW = 4, THREE_ROWS = 12, FOUR_ROWS = 16 };

static tl_status take_rows(const char *path, const tl_number_table *table, tl_affine *map, tl_error *error)
{
    const int64_t count = table->count, width = table->width;
    const double *numbers = table->numbers;
    if ((count != THREE_ROWS && count != FOUR_ROWS) || (width != ROW && width != count))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: it holds %" PRId64 " numbers, %" PRId64
                       " in a row, but a matrix has 3 or 4 rows of 4",
                       path, count, width);
    memcpy(map->rows, numbers, sizeof map->rows);
    for (int64_t i = THREE_ROWS; i < count; i++)
        if (!(fabs(numbers[i] - (i == FOUR_ROWS - 1)) < 1e-6))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s: the last row of the matrix is not 0 0 0 1, so it is transposed or not affine",
                           path);
    return TL_OK;
}

/* `text` is NULL if the file is an array. */
static tl_status load_matrix(const char *path, char *text, tl_affine *map, tl_error *error)
{
    tl_number_table table;
    tl_status status = text ? tl_parse_table(path, text, TL_TABLE_MATRIX, &table, error)
                            : tl_load_table(path, TL_TABLE_MATRIX, &table, error);
    if (status == TL_OK) status = take_rows(path, &table, map, error);
    free(table.numbers);
    return status;
}

static tl_status load(const char *path, tl_affine *map, tl_error *error)
{
    if (tl_has_extension(path, "mat")) return tl_blame(error, tl_load_itk_matlab(path, map, error), path);
    if (tl_has_extension(path, "npy")) return load_matrix(path, NULL, map, error);
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    const tl_status status = tl_is_itk_text(text) ? tl_blame(error, tl_parse_itk_text(text, map, error), path)
                                                  : load_matrix(path, text, map, error);
    free(text);
    return status;
}

tl_status tl_affine_load(const char *path, tl_affine *affine, tl_error *error)
{
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file of a transform was named");
    if (tl_has_extension(path, "h5 hdf5"))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: ITK's HDF5 transforms are not read, so save it as .tfm",
                       path);
    tl_affine map = {0};
    TL_TRY(load(path, &map, error));
    TL_TRY(tl_blame(error, tl_check_affine(&map, "the transform", error), path));
    *affine = map;
    return TL_OK;
}
