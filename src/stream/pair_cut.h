/* What a pair's cut takes in memory, and the steps in choosing one. */
#pragma once

#include "stream/pair_parts.h"

enum {
    TL_SLICE_RUN = 16,        /* which kernels take at once */
    TL_SPARE_BYTES = 16 << 20 /* by which the smallest cut may pass a budget */
};

/* What a batch may take when the slabs leave too little. */
static inline int64_t tl_spare_room(int64_t budget) { return tl_min(budget / 2, TL_SPARE_BYTES); }

/* The slabs in hand, and the forward kernels' copy of one. */
int64_t tl_pair_slab_bytes(const tl_pair_job *job, int64_t layers);
/* Forward, a band and the shadow that is added to it. Back, shadows and the kernels' copy of one. */
int64_t tl_pair_view_bytes(const tl_pair_job *job);
/* With one view in a batch. */
int64_t tl_pair_least_bytes(const tl_pair_job *job);

/* For the cut's axis and buffers, makes slabs that take at most `room`. */
void tl_cut_volume(tl_pair_job *job, int64_t budget, int64_t room);
/* Then the batches. */
void tl_cut_views(tl_pair_job *job, int64_t room);

/* Over the terms that any ray meets. It is an estimate, from a few of the outputs. */
double tl_sum_over_terms(const tl_pair_job *job, double (*cost)(const tl_pair_job *, const tl_pair_part *));

typedef struct tl_pair_choice {
    tl_pair_cut cut;
    int64_t excess; /* bytes past the budget */
    double cost;
} tl_pair_choice;

/* Keeps the job's cut if it passes the budget by less, or by as much and costs less. */
void tl_consider_cut(const tl_pair_job *job, int64_t budget, double cost, tl_pair_choice *best);

void tl_cut_for_cpu(tl_pair_job *job, int64_t budget);
void tl_cut_for_gpu(tl_pair_job *job, int64_t budget);
