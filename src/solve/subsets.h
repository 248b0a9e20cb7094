/* Ordered subsets of the views. Each is made of short runs of neighbours from all over the scan, because the
 * forward kernels share what they read between neighbours. */
#pragma once

#include "core/numbers.h"

typedef struct tl_subsets {
    int64_t views, count;
    int64_t run;    /* views in each run; run r belongs to subset r % count */
    int64_t stride; /* between the subsets of consecutive turns */
} tl_subsets;

/* `count` is from 1 to `views`. */
tl_subsets tl_make_subsets(int64_t views, int64_t count);

int64_t tl_usual_subsets(int64_t views);

/* Lists the views of the subset whose turn it is, and returns how many. */
int64_t tl_list_subset(const tl_subsets *subsets, int64_t turn, int64_t *views);
