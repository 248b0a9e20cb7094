/* Files that list poses. Text and arrays alike are a table, whose width says what it holds. */
#include <tomolith/radiograph.h>

#include "core/memory.h"
#include "io/path.h"
#include "io/reader.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MATRIX_ROW = 4, MATRIX = 12, ANGLES_AND_SHIFT = 6 };

#define LAYOUTS "a pose is 6 numbers (degrees, then millimetres), or a 3 x 4 matrix in one row or three"

typedef struct table {
    double *numbers;
    int64_t count, width;
} table;

static bool is_known_width(int64_t width)
{
    return width == ANGLES_AND_SHIFT || width == MATRIX || width == MATRIX_ROW;
}

static tl_status parse_table(const char *path, char *text, table *found, tl_error *error)
{
    /* Titles are otherwise skipped, but this one shows that the columns would be misread. */
    if (tl_starts_with(text + strspn(text, TL_SEPARATORS "#%\r\n"), "tx"))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s: the title puts tx first, but the three rotations must come before the translations", path);
    tl_blank_out_prose(text);
    /* Commas that separate four or more numbers are chained, or have a gap beside them. */
    tl_comma_use commas = tl_survey_commas(text);
    if (!commas.chained && commas.loose == 0 && !strchr(text, '.')) tl_commas_to_points(text);
    int64_t words = tl_count_words(text);
    if (words == 0) return TL_FAIL(error, TL_ERROR_INPUT, "%s: the file holds no poses", path);
    found->numbers = tl_allocate(words, sizeof *found->numbers, error);
    if (!found->numbers) return TL_ERROR_MEMORY;
    for (const char *line = text; *line; line = tl_next_line(line)) {
        int64_t before = found->count;
        TL_TRY(tl_parse_line(path, text, line, "a finite number", found->numbers, &found->count, error));
        int64_t width = found->count - before;
        if (width == 0 || width == found->width) continue;
        if (found->width > 0)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s, line %d: the count of numbers is %" PRId64
                           ", but the lines before have %" PRId64,
                           path, tl_line_number(text, line), width, found->width);
        if (!is_known_width(width))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s, line %d: the count of numbers is %" PRId64 ", but " LAYOUTS, path,
                           tl_line_number(text, line), width);
        found->width = width;
    }
    return TL_OK;
}

static tl_status load_text_table(const char *path, table *found, tl_error *error)
{
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    tl_status status = parse_table(path, text, found, error);
    free(text);
    return status;
}

static tl_status load_array_table(const char *path, table *found, tl_error *error)
{
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    found->count = tl_element_count(reader->info.shape);
    found->width = reader->info.shape[2];
    tl_status status =
        is_known_width(found->width)
            ? tl_reader_load(reader, &found->numbers, error)
            : TL_FAIL(error, TL_ERROR_INPUT, "%s: the array's last axis has length %" PRId64 ", but " LAYOUTS,
                      path, found->width);
    tl_reader_free(reader);
    return status;
}

/* Drops the last row of each 4 x 4 matrix, which no row of a rigid 3 x 4 one can equal. */
static tl_status join_matrix_rows(const char *path, table *rows, tl_error *error)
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

tl_status tl_scan_load_poses(const tl_scan *camera, const double centre[3], const char *path, tl_scan **scan,
                             tl_error *error)
{
    *scan = NULL;
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file of poses was named");
    table poses = {0};
    tl_status status =
        (tl_has_extension(path, "npy") ? load_array_table : load_text_table)(path, &poses, error);
    if (status == TL_OK && poses.width == MATRIX_ROW) status = join_matrix_rows(path, &poses, error);
    if (status == TL_OK) {
        status = tl_scan_from_poses(camera, centre, poses.numbers, poses.count / tl_max(poses.width, 1),
                                    (int32_t)poses.width, scan, error);
        tl_blame(error, status, path);
    }
    free(poses.numbers);
    return status;
}
