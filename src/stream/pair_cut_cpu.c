/* A CPU waits for its kernels, so its cut is the one of least work, by an estimate. */
#include "geometry/scan.h"
#include "stream/pair_cut.h"

/* Whether a CPU takes its kernel for a cone, whose every visit to a pillar has a high price. */
static bool visits_pillars(const tl_pair_job *job)
{
    const tl_model model = job->projector.model;
    return job->rays.space.cone && (model == TL_MODEL_DISTANCE ||
                                    (model == TL_MODEL_JOSEPH && job->rays.ray_class != TL_RAYS_GENERAL));
}

/* This and the other costs are in voxel updates, and come from profiles of the two pillar kernels. */
static int64_t cost_of_pillar(const tl_pair_job *job, int64_t slices)
{
    enum { TALLEST = 256, FOR_A_VISIT = 80, FOR_A_LONE_RUN = 5 };
    const int64_t in_runs = tl_round_up(slices, TL_SLICE_RUN);
    if (visits_pillars(job)) return in_runs + FOR_A_VISIT * tl_ceil_div(slices, TALLEST);
    return in_runs + (in_runs == TL_SLICE_RUN ? FOR_A_LONE_RUN : 0);
}

/* For each sample that is wanted, beside 16 cores: 10 GB/s as it lies, and 0.5 GB/s if it is decoded. */
static double cost_of_reading(const tl_pair_job *job, int64_t rows, int64_t frame_rows)
{
    const double plain = job->rays.space.cone ? 11 : 60;
    if (!job->rows_decoded) return plain;
    return 20 * plain * (double)tl_min(rows + job->rows_decoded - 1, frame_rows) / (double)rows;
}

static double cost_of_term(const tl_pair_job *job, const tl_pair_part *term)
{
    int64_t size[3] = {job->grid->size[0], job->grid->size[1], job->grid->size[2]};
    size[job->cut.axis] = term->layers + (job->cut.axis == TL_WALLS); /* rays between two walls visit both */
    const double reading = job->forward ? cost_of_reading(job, size[1], job->grid->size[1])
                                        : cost_of_reading(job, term->rays.rows, job->scan->options.rows);
    const double adding = job->rays.space.cone ? 1.5 : 5;
    const double voxels = (double)tl_element_count(size), views = (double)term->rays.views;
    const double pixels = views * (double)(term->rays.rows * job->scan->options.columns);
    return views * (double)(size[0] * size[1] * cost_of_pillar(job, size[2])) +
           (job->forward ? voxels * reading + pixels * adding : pixels * reading + voxels * adding);
}

static double cost_on_cpu(const tl_pair_job *job)
{
    const double for_each_wait = 0.04; /* that a single buffer leaves to the disk */
    const tl_buffering *buffers = &job->cut.buffering;
    return tl_sum_over_terms(job, cost_of_term) *
           (1 + for_each_wait * (double)(4 - buffers->parcels - buffers->slabs));
}

/* Bands of all the views, each of which sees one slab. False if there is no room for them. */
static bool cut_bands(tl_pair_job *job, int64_t room)
{
    enum { FEWEST_ROWS = 8 };
    tl_pair_cut *cut = &job->cut;
    const int64_t rows = job->scan->options.rows;
    cut->views = job->rays.count;
    cut->band = 1;
    cut->tallest = 0;
    const int64_t row_bytes = tl_pair_view_bytes(job) * cut->views;
    cut->band = tl_min(room / row_bytes, rows - 1);
    while (cut->band >= FEWEST_ROWS) {
        const int64_t seen = tl_pair_output(job, tl_count_pair_outputs(job) / 2).layers;
        if (seen < cut->layers) return true;
        cut->band = cut->band * (cut->layers - 1) / seen;
    }
    return false;
}

static void try_on_cpu(tl_pair_job *job, int64_t budget, tl_pair_choice *best)
{
    for (int64_t eighths = 3, tried = 0; eighths < 8; eighths++, tried = job->cut.layers) {
        tl_cut_volume(job, budget, budget / 8 * eighths);
        if (job->cut.layers == tried) continue;
        const int64_t room = budget - tl_pair_slab_bytes(job, job->cut.layers);
        tl_cut_views(job, tl_pair_least_bytes(job) <= budget ? room : tl_spare_room(budget));
        tl_consider_cut(job, budget, cost_on_cpu(job), best);
        const bool may_have_bands = job->forward && job->writes_rows && job->cut.axis == TL_SLICES &&
                                    (!job->rays.space.cone || job->rows_decoded);
        if (may_have_bands && tl_count_pair_slabs(job) > 1 && cut_bands(job, room))
            tl_consider_cut(job, budget, cost_on_cpu(job), best);
    }
}

void tl_cut_for_cpu(tl_pair_job *job, int64_t budget)
{
    static const tl_buffering BUFFERS[] = {
        {.parcels = 2, .slabs = 2}, {.parcels = 2, .slabs = 1}, {.parcels = 1, .slabs = 1}};
    const bool may_have_walls = visits_pillars(job) && (job->forward || job->writes_rows);
    tl_pair_choice best = {.excess = INT64_MAX};
    for (int walls = 0; walls <= may_have_walls; walls++)
        for (size_t i = 0; i < TL_COUNT_OF(BUFFERS); i++) {
            job->cut = (tl_pair_cut){walls ? TL_WALLS : TL_SLICES, .buffering = BUFFERS[i]};
            try_on_cpu(job, budget, &best);
        }
    job->cut = best.cut;
}
