/* Files that list 3 x 4 matrices or poses. Text and arrays alike are a table, whose width says what it holds.
 */
#pragma once

#include "core/status.h"

typedef struct tl_number_table {
    double *numbers;      /* free them even after a failure */
    int64_t count, width; /* of all the numbers, and of each matrix's or pose's */
} tl_number_table;

tl_status tl_load_matrix_table(const char *path, tl_number_table *table, tl_error *error);
