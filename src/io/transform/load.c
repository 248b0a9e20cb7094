/* An affine map from a file, which is a bare matrix or one of ITK's. */
#include "geometry/affine.h"
#include "io/path.h"
#include "io/reader.h"
#include "io/scan/table.h"
#include "io/text.h"
#include "io/transform/itk.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROW = 4, THREE_ROWS = 12, FOUR_ROWS = 16 };

static tl_status refuse_shape(const char *path, int64_t count, int64_t width, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s: it holds %" PRId64 " numbers, %" PRId64
                   " in a row, but a matrix has 3 or 4 rows of 4",
                   path, count, width);
}

static bool is_matrix(int64_t count, int64_t width)
{
    return (count == THREE_ROWS || count == FOUR_ROWS) && (width == ROW || width == count);
}

static tl_status take_rows(const char *path, const double numbers[FOUR_ROWS], int64_t count, tl_affine *map,
                           tl_error *error)
{
    memcpy(map->rows, numbers, sizeof map->rows);
    for (int64_t i = THREE_ROWS; i < count; i++)
        if (!(fabs(numbers[i] - (i == FOUR_ROWS - 1)) < 1e-6))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s: the last row of the matrix is not 0 0 0 1, so it is transposed or not affine",
                           path);
    return TL_OK;
}

static tl_status parse_matrix(const char *path, char *text, tl_affine *map, tl_error *error)
{
    tl_number_table table;
    tl_status status = tl_parse_table(path, text, TL_TABLE_MATRIX, &table, error);
    if (status == TL_OK)
        status = is_matrix(table.count, table.width) ? take_rows(path, table.numbers, table.count, map, error)
                                                     : refuse_shape(path, table.count, table.width, error);
    free(table.numbers);
    return status;
}

static tl_status load_text(const char *path, tl_affine *map, tl_error *error)
{
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    tl_status status = tl_is_itk_text(text) ? tl_blame(error, tl_parse_itk_text(text, map, error), path)
                                            : parse_matrix(path, text, map, error);
    free(text);
    return status;
}

static tl_status load_array(const char *path, tl_affine *map, tl_error *error)
{
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    const int64_t count = tl_element_count(reader->info.shape), width = reader->info.shape[2];
    double *numbers = NULL;
    tl_status status = is_matrix(count, width) ? tl_reader_load(reader, &numbers, error)
                                               : refuse_shape(path, count, width, error);
    if (status == TL_OK) status = take_rows(path, numbers, count, map, error);
    free(numbers);
    tl_reader_free(reader);
    return status;
}

tl_status tl_affine_load(const char *path, tl_affine *affine, tl_error *error)
{
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file of a transform was named");
    if (tl_has_extension(path, "h5 hdf5"))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: ITK's HDF5 transforms are not read, so save it as .tfm",
                       path);
    tl_affine map = {0};
    if (tl_has_extension(path, "mat"))
        TL_TRY(tl_blame(error, tl_load_itk_matlab(path, &map, error), path));
    else
        TL_TRY((tl_has_extension(path, "npy") ? load_array : load_text)(path, &map, error));
    TL_TRY(tl_blame(error, tl_check_affine(&map, "the transform", error), path));
    *affine = map;
    return TL_OK;
}
