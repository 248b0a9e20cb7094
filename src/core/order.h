#pragma once

/* For qsort, rising. It also sorts structs whose first field is a double. */
static inline int tl_compare_doubles(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}
