#include "core/numbers.h"
#include "io/scan/table.h"

#include <tomolith/radiograph.h>

#include <inttypes.h>
#include <stdlib.h>

enum { MATRIX_ROW = 4, MATRIX = 12, ANGLES_AND_SHIFT = 6 };

typedef struct layout {
    const char *noun, *description;
    bool has_angles;
} layout;

/* Drops the last row of each 4 x 4 matrix, which cannot be the first of the next. */
static tl_status join_matrix_rows(const char *path, tl_number_table *rows, tl_error *error)
{
    int64_t kept = 0;
    for (const double *row = rows->numbers; row < rows->numbers + rows->count; row += MATRIX_ROW) {
        if (kept > 0 && kept % MATRIX == 0 && row[0] == 0 && row[1] == 0 && row[2] == 0 && row[3] == 1)
            continue;
        memmove(rows->numbers + kept, row, MATRIX_ROW * sizeof *row);
        kept += MATRIX_ROW;
    }
    rows->count = kept;
    rows->width = MATRIX;
    if (kept % MATRIX == 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s: the rows of 4 numbers do not make whole 3 x 4 matrices", path);
}

static tl_status load(const char *path, const layout *kind, tl_number_table *table, tl_error *error)
{
    TL_TRY(tl_load_table(path, kind->has_angles ? TL_TABLE_POSES : TL_TABLE_MATRIX, table, error));
    if (table->count == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the file holds no %s", path, kind->noun);
    if (table->width == MATRIX_ROW) return join_matrix_rows(path, table, error);
    if (table->width == MATRIX || (kind->has_angles && table->width == ANGLES_AND_SHIFT)) return TL_OK;
    if (table->first_line == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the array's last axis has length %" PRId64 ", but %s",
                       path, table->width, kind->description);
    return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: the count of numbers is %" PRId64 ", but %s", path,
                   table->first_line, table->width, kind->description);
}

tl_status tl_load_matrix_table(const char *path, tl_number_table *table, tl_error *error)
{
    const layout matrices = {"matrices", "a 3 x 4 matrix is one row of 12 numbers, or three of 4", false};
    return load(path, &matrices, table, error);
}

tl_status tl_scan_load_poses(const tl_scan *camera, const double centre[3], const char *path, tl_scan **scan,
                             tl_error *error)
{
    *scan = NULL;
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file of poses was named");
    static const layout POSES = {
        "poses", "a pose is 6 numbers (degrees, then millimetres), or a 3 x 4 matrix in one row or three",
        true};
    tl_number_table poses;
    tl_status status = load(path, &POSES, &poses, error);
    if (status == TL_OK) {
        status = tl_scan_from_poses(camera, centre, poses.numbers, poses.count / tl_max(poses.width, 1),
                                    (int32_t)poses.width, scan, error);
        tl_blame(error, status, path);
    }
    free(poses.numbers);
    return status;
}
