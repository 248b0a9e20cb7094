/* Files that list 3 x 4 matrices or poses. Text and arrays alike are a table, whose width says what it holds.
 */
#pragma once

#include "io/scan/table.h"

tl_status tl_load_matrix_table(const char *path, tl_number_table *table, tl_error *error);
