/* A transform from a file, which is a bare matrix or one of ITK's. */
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
static tl_status load_matrix(const char *path, char *text, tl_transform *transform, tl_error *error)
{
    tl_transform_step step = {0};
    tl_number_table table;
    tl_status status = text ? tl_parse_table(path, text, TL_TABLE_MATRIX, &table, error)
                            : tl_load_table(path, TL_TABLE_MATRIX, &table, error);
    if (status == TL_OK) status = take_rows(path, &table, &step.matrix, error);
    free(table.numbers);
    return status == TL_OK ? tl_transform_append(transform, step, error) : status;
}

static tl_status load_hdf5(const char *path, tl_itk_file *file, tl_error *error)
{
#ifdef TL_HAVE_HDF5
    return tl_load_itk_hdf5(path, file, error);
#else
    (void)path;
    (void)file;
    return TL_FAIL(error, TL_ERROR_INPUT, "this build of tomolith was made without HDF5 support");
#endif
}

static tl_status load(const char *path, tl_itk_file *file, tl_error *error)
{
    if (tl_has_extension(path, "h5 hdf5")) return tl_blame(error, load_hdf5(path, file, error), path);
    if (tl_has_extension(path, "mat")) return tl_blame(error, tl_load_itk_matlab(path, file, error), path);
    if (tl_has_extension(path, "npy")) return load_matrix(path, NULL, file->transform, error);
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    const tl_status status = tl_is_itk_text(text)
                                 ? tl_blame(error, tl_parse_itk_text(text, file, error), path)
                                 : load_matrix(path, text, file->transform, error);
    free(text);
    return status;
}

tl_status tl_transform_load(const char *path, tl_transform **transform, tl_error *error)
{
    *transform = NULL;
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file of a transform was named");
    tl_itk_file file = {0};
    TL_TRY(tl_transform_create(&file.transform, error));
    tl_status status = load(path, &file, error);
    tl_itk_clear(&file);
    if (status == TL_OK)
        status = tl_blame(error, tl_check_affine(&file.transform->matrix, "the transform", error), path);
    if (status == TL_OK)
        *transform = file.transform;
    else
        tl_transform_free(file.transform);
    return status;
}

tl_status tl_affine_load(const char *path, tl_affine *affine, tl_error *error)
{
    tl_transform *transform = NULL;
    TL_TRY(tl_transform_load(path, &transform, error));
    tl_affine map;
    const bool is_affine = tl_transform_matrix(transform, &map);
    tl_transform_free(transform);
    if (!is_affine)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: it holds a B-spline or a displacement field, which no matrix gives", path);
    *affine = map;
    return TL_OK;
}
