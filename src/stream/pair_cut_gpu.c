/* A GPU waits for its input, so its cut is the one that reads least, and whose slabs suit its kernels. Costs
 * are in floats read, and come from profiles of cone-1024. */
#include "geometry/scan.h"
#include "stream/pair_cut.h"

enum {
    UPDATES_IN_A_READ = 270,
    IDLE_LAYERS = 39 /* that a slab of a cone costs beyond its own */
};

static double floats_read(const tl_pair_job *job, const tl_pair_part *term)
{
    const tl_scan_window read = job->forward ? tl_pair_voxels(job, term) : term->rays;
    return (double)read.views *
           (double)(read.rows * (job->forward ? job->grid->size[0] : job->scan->options.columns));
}

/* A cone's rays that pass from one slab into the next keep their block busy in both. */
static double idle_share(const tl_pair_job *job)
{
    if (!job->forward || !job->rays.space.cone) return 0;
    const tl_pair_part output = tl_pair_output(job, tl_count_pair_outputs(job) / 3);
    const int64_t layers = output.layers ? tl_pair_term(job, &output, 0).layers : 0;
    return (double)IDLE_LAYERS / (double)tl_max(layers, job->cut.layers);
}

static double cost_on_gpu(const tl_pair_job *job)
{
    const tl_scan_options *scan = &job->scan->options;
    const double voxels = (double)tl_element_count(job->grid->size), views = (double)scan->views;
    /* A second buffer for the output hides its writing, but leaves less room, so more is read again. */
    const double written = job->forward ? views * (double)(scan->rows * scan->columns) : voxels;
    const double waiting = job->cut.buffering.slabs == 1 ? written : 0;
    const bool is_read_once = job->forward && tl_count_pair_slabs(job) == 1 && job->cut.band == scan->rows;
    if (is_read_once) return voxels + waiting;
    return tl_sum_over_terms(job, floats_read) + waiting +
           idle_share(job) * voxels * views / UPDATES_IN_A_READ;
}

/* Bands of whole runs of rows, and of as many views as then fit. What they leave of the room goes to the
 * slabs. False if there are too few rows. */
static bool cut_bands(tl_pair_job *job, int64_t budget, int64_t room)
{
    enum { ROW_RUN = 32 };
    tl_pair_cut *cut = &job->cut;
    cut->band = 1;
    cut->tallest = 0;
    const int64_t band = tl_max(room / (tl_pair_view_bytes(job) * job->rays.count) / ROW_RUN, 1) * ROW_RUN;
    if (band >= job->scan->options.rows) return false;
    cut->band = band;
    tl_cut_views(job, room);
    const int64_t left = room - cut->views * tl_pair_view_bytes(job);
    tl_cut_volume(job, budget, tl_pair_slab_bytes(job, cut->layers) + tl_max(left, 0));
    cut->band = band;
    cut->tallest = 0;
    return true;
}

static void try_on_gpu(tl_pair_job *job, int64_t budget, tl_pair_choice *best)
{
    const int64_t thin =
        tl_pair_slab_bytes(job, tl_min(TL_COPIED_TOGETHER, job->grid->size[job->cut.axis] - 1));
    tl_cut_volume(job, budget, job->forward ? tl_clamp(thin, budget / 4, budget / 2) : budget * 2 / 3);
    const int64_t room = tl_max(budget - tl_pair_slab_bytes(job, job->cut.layers), tl_spare_room(budget));
    tl_cut_views(job, room);
    tl_consider_cut(job, budget, cost_on_gpu(job), best);
    if (job->forward && job->writes_rows && tl_count_pair_slabs(job) > 1 && cut_bands(job, budget, room))
        tl_consider_cut(job, budget, cost_on_gpu(job), best);
}

void tl_cut_for_gpu(tl_pair_job *job, int64_t budget)
{
    const bool may_have_walls = job->forward && job->rays.space.cone && !job->rows_decoded &&
                                job->projector.model != TL_MODEL_SAMPLED;
    tl_pair_choice best = {.excess = INT64_MAX};
    for (int walls = 0; walls <= may_have_walls; walls++)
        for (int64_t slabs = 2; slabs > 0; slabs--) {
            job->cut =
                (tl_pair_cut){walls ? TL_WALLS : TL_SLICES, .buffering = {.parcels = 2, .slabs = slabs}};
            try_on_gpu(job, budget, &best);
        }
    job->cut = best.cut;
    if (best.excess > 0) job->cut.buffering.parcels = 1;
}
