/* Tables of numbers in text. docs/tables.md has the rules. */
#pragma once

#include "core/status.h"

enum { TL_MAX_TABLE_ROWS = 1 << 24 };

/* Its numbers are for free(), even after a failure. */
typedef struct tl_number_table {
    double *numbers;
    int64_t count, width;
    int first_line;
    double angle_unit; /* in degrees, if the first column's title states one; or 0 */
} tl_number_table;

typedef enum tl_table_kind {
    TL_TABLE_ANGLES,
    TL_TABLE_POSES,
    TL_TABLE_MATRIX,
    TL_TABLE_POINTS,
    TL_TABLE_SHIFTS
} tl_table_kind;

/* Rows of one width, which may be none. Where titles name the columns, these come in their usual order, in
 * degrees and millimetres. Only points may be NaN. It changes `text`. */
tl_status tl_parse_table(const char *path, char *text, tl_table_kind kind, tl_number_table *table,
                         tl_error *error);

/* The same if titles name the columns. Otherwise it leaves no numbers, and the text for tl_blank_out_prose.
 */
tl_status tl_parse_titled_table(const char *path, char *text, tl_table_kind kind, tl_number_table *table,
                                tl_error *error);

/* As tl_parse_table, from a file of text or .npy. An array has no `first_line`, and no numbers either if its
 * rows are longer than a 4 x 4 matrix. */
tl_status tl_load_table(const char *path, tl_table_kind kind, tl_number_table *table, tl_error *error);

/* Ends the sentence "is not". */
static inline const char *tl_wanted_cell(tl_table_kind kind)
{
    return kind == TL_TABLE_ANGLES ? "an angle" : kind == TL_TABLE_POINTS ? "a number" : "a finite number";
}

/* Reads at least one angle from text or .npy. `unit` is the one that a title states and that they were
 * converted from, in degrees; or 0. Free `*degrees` even if this fails. */
tl_status tl_load_angles(const char *path, double **degrees, int64_t *count, double *unit, tl_error *error);

/* At least one row of 2 or 3 numbers: column, row and turn. */
tl_status tl_load_shift_table(const char *path, tl_number_table *table, tl_error *error);

/* Files that list 3 x 4 matrices or poses. Text and arrays alike are a table, whose width says what it holds.
 */
tl_status tl_load_matrix_table(const char *path, tl_number_table *table, tl_error *error);
