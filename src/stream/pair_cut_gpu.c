/* A GPU waits for its input, so its cut is the one that reads least. */
#include "geometry/scan.h"
#include "stream/pair_cut.h"

/* For the job's buffering. Returns the floats that it reads. */
static double try_on_gpu(tl_pair_job *job, int64_t budget)
{
    const tl_scan_options *scan = &job->scan->options;
    /* Each batch reads the volume again. A GPU waits for that, and loses little on thin slabs. */
    const int64_t thin = tl_pair_slab_bytes(job, tl_min(TL_COPIED_TOGETHER, job->grid->size[2] - 1));
    const int64_t rows =
        tl_cut_volume(job, budget, job->forward ? tl_clamp(thin, budget / 4, budget / 2) : budget * 2 / 3);
    tl_cut_views(job, tl_max(budget - tl_pair_slab_bytes(job, job->cut.layers), tl_spare_room(budget)));
    if (!job->forward) return (double)rows * (double)(scan->views * scan->columns);
    return (double)tl_element_count(job->grid->size) *
           (double)(tl_count_pair_slabs(job) == 1 ? 1 : tl_count_pair_outputs(job));
}

void tl_cut_for_gpu(tl_pair_job *job, int64_t budget)
{
    const tl_scan_options *scan = &job->scan->options;
    const double written = job->forward ? (double)(scan->rows * scan->columns) * (double)scan->views
                                        : (double)tl_element_count(job->grid->size);
    /* A second buffer for the output hides its writing, but leaves less room, so more is read again. */
    job->cut = (tl_pair_cut){TL_SLICES, .buffering = {.parcels = 2, .slabs = 1}};
    const double read_with_one = try_on_gpu(job, budget);
    job->cut.buffering.slabs = 2;
    if (try_on_gpu(job, budget) > read_with_one + written || tl_pair_least_bytes(job) > budget) {
        job->cut.buffering.slabs = 1;
        try_on_gpu(job, budget);
    }
    if (tl_pair_least_bytes(job) > budget) job->cut.buffering.parcels = 1;
}
