#include "io/scan/table.h"

#include "core/memory.h"
#include "io/path.h"
#include "io/reader.h"
#include "io/text.h"
#include <tomolith/radiograph.h>

#include <inttypes.h>
#include <stdlib.h>

enum { MATRIX_ROW = 4, MATRIX = 12, ANGLES_AND_SHIFT = 6 };

typedef struct layout {
    const char *noun, *description;
    bool has_angles;
} layout;

static bool is_known_width(const layout *kind, int64_t width)
{
    return width == MATRIX || width == MATRIX_ROW || (kind->has_angles && width == ANGLES_AND_SHIFT);
}

static tl_status load_text_table(const char *path, const layout *kind, tl_number_table *found,
                                 tl_error *error)
{
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    const tl_status status =
        tl_parse_table(path, text, kind->has_angles ? TL_TABLE_POSES : TL_TABLE_MATRIX, found, error);
    free(text);
    TL_TRY(status);
    if (found->count == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the file holds no %s", path, kind->noun);
    if (is_known_width(kind, found->width)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: the count of numbers is %" PRId64 ", but %s", path,
                   found->first_line, found->width, kind->description);
}

static tl_status load_array_table(const char *path, const layout *kind, tl_number_table *found,
                                  tl_error *error)
{
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    found->count = tl_element_count(reader->info.shape);
    found->width = reader->info.shape[2];
    tl_status status =
        is_known_width(kind, found->width)
            ? tl_reader_load(reader, &found->numbers, error)
            : TL_FAIL(error, TL_ERROR_INPUT, "%s: the array's last axis has length %" PRId64 ", but %s", path,
                      found->width, kind->description);
    tl_reader_free(reader);
    return status;
}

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
    *table = (tl_number_table){0};
    TL_TRY((tl_has_extension(path, "npy") ? load_array_table : load_text_table)(path, kind, table, error));
    return table->width == MATRIX_ROW ? join_matrix_rows(path, table, error) : TL_OK;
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
