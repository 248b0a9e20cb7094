/* Chooses the slabs' thickness and the batch. */
#include "stream/slabs.h"

#include "geometry/scan.h"

#include <stdlib.h>

enum {
    MEBIBYTE = 1 << 20,
    BRICK_SLICES = 64, /* slabs of a multiple of this have the very bricks of the whole */
    SHORTEST_BATCH = 8,
    GRACE = 32 << 20 /* by which the smallest slab may pass a budget */
};

static int64_t row_bytes(const tl_slab_job *job, tl_stack stack)
{
    return job->files[stack].shape[2] * (int64_t)tl_type_size(job->files[stack].type);
}

static int64_t slice_bytes(const tl_slab_job *job)
{
    return job->grid.size[0] * job->grid.size[1] * (int64_t)sizeof(float);
}

/* The most views and rows that any slab takes. */
typedef struct extent {
    tl_slab slab;
    double rows_read; /* by all slabs together */
} extent;

static tl_status measure_slabs(tl_slab_job *job, int64_t slices, extent *found, tl_error *error)
{
    job->cut = (tl_slab_cut){tl_min(slices, job->grid.size[2]), job->survey.batch};
    job->slabs = tl_ceil_div(job->grid.size[2], slices);
    *found = (extent){0};
    tl_slab *slabs = NULL;
    TL_TRY(tl_list_slabs(job, &slabs, error));
    for (int64_t index = 0; index < job->slabs; index++) {
        tl_slab slab = slabs[index];
        found->slab.window.views = tl_max(found->slab.window.views, slab.window.views);
        found->slab.window.rows = tl_max(found->slab.window.rows, slab.window.rows);
        slab.parcel_views = slab.window.views;
        tl_scan_window read = tl_parcel_of(job, &slab, 0).read;
        found->rows_read += (double)read.views * (double)tl_max(read.rows, job->rows_decoded);
    }
    free(slabs);
    /* In the middle of the detector no margin is cut off. */
    const tl_scan_options *scan = &job->corrections.scan->options;
    found->slab.window.first_row = (scan->rows - found->slab.window.rows) / 2;
    return TL_OK;
}

static int64_t correcting_bytes(const tl_slab_job *job, const tl_parcel *parcel)
{
    enum { CHUNKS = 3, PHASE_FRAMES = 16 };
    if (job->corrections.only_crops) return 0;
    int64_t frame = parcel->corrected.rows * job->corrections.scan->options.columns;
    int64_t flats =
        (job->corrections.settings.flat_groups + PHASE_FRAMES) * parcel->read.rows * job->files[0].shape[2];
    return (parcel->corrected.views * frame + CHUNKS * tl_parcel_chunk_pixels(job, parcel) + flats) *
           (int64_t)sizeof(float);
}

/* Sizes the buffers for the job's cut and depth, and returns what they take. */
static tl_budget size_buffers(tl_slab_job *job, const extent *largest, int64_t host_budget)
{
    tl_slab slab = largest->slab;
    slab.parcel_views = tl_takes_views_together(job) ? slab.window.views : job->cut.batch;
    tl_parcel parcel = tl_parcel_of(job, &slab, 0);
    /* Elsewhere on the scan, a parcel may round out to pairs of views. */
    parcel.read.views = parcel.corrected.views += job->corrections.only_crops ? 0 : 2;
    tl_buffering *buffering = &job->buffering;
    int64_t devices = tl_slab_job_devices(job), frame = parcel.read.rows * row_bytes(job, TL_PROJECTIONS);
    int64_t links = tl_size_pieces(job->context, host_budget / devices,
                                   (tl_flow_sizes){frame, slice_bytes(job), job->cut.slices}, buffering);

    int64_t slabs = tl_ceil_div(job->slabs, devices); /* on each */
    int64_t fields = (job->files[TL_FLATS].shape[0] * row_bytes(job, TL_FLATS) +
                      job->files[TL_DARKS].shape[0] * row_bytes(job, TL_DARKS)) *
                     parcel.read.rows;
    int64_t buffers =
        buffering->parcels * parcel.read.views * frame + correcting_bytes(job, &parcel) +
        (job->in_place ? 0 : tl_min(buffering->slabs, slabs) * job->cut.slices * slice_bytes(job));
    tl_fbp_load load = {slab.window, job->cut.slices, job->cut.batch};
    tl_budget need = {job->narrows ? buffering->outflow_frames * slice_bytes(job) / 2 : 0, 0};
    const tl_context *context = job->context;
    for (int64_t i = 0; i < devices; i++, context = context->next) {
        int64_t bytes = buffers + tl_fbp_work_bytes(context, &job->survey, &load);
        need.host += tl_min(slabs, 2) * fields + (context->device == TL_HOST ? bytes : links);
        if (context->device != TL_HOST) need.gpu = tl_max(need.gpu, bytes + fields);
    }
    return need;
}

static bool fits(tl_budget need, tl_budget allowed)
{
    return need.host <= allowed.host && need.gpu <= allowed.gpu;
}

/* The tensor cores round their sums by the length of the batch, so theirs stays that of the whole. */
static int64_t shortest_batch(const tl_slab_job *job)
{
    for (const tl_context *context = job->context; context; context = context->next)
        if (context->device != TL_HOST && job->survey.map_class == TL_MAPS_SLICES) return job->survey.batch;
    return tl_min(SHORTEST_BATCH, job->survey.batch);
}

/* With `held` slabs in hand, shortens the batch until they fit, but not below `shortest`. Returns what they
 * then take. A parcel is free once it is filtered, which is a small part of a CPU's work, so there a second
 * buffer for parcels gets only what is left. */
static tl_budget fit_batch(tl_slab_job *job, const extent *largest, int64_t held, int64_t shortest,
                           tl_budget allowed)
{
    bool one_will_do = job->context->device == TL_HOST && !job->survey.together;
    job->buffering.slabs = held;
    job->buffering.parcels = one_will_do ? 1 : 2;
    while (!fits(size_buffers(job, largest, allowed.host), allowed) && job->cut.batch > shortest)
        job->cut.batch--;
    if (held == 1) job->buffering.parcels = 1;
    tl_slab_job doubled = *job;
    doubled.buffering.parcels = 2;
    if (fits(size_buffers(&doubled, largest, allowed.host), allowed)) *job = doubled;
    return size_buffers(job, largest, allowed.host);
}

/* What a kernel's other work costs, counted in its updates. These are rough, as they only rank the cuts. */
typedef struct costs {
    int64_t run, brick; /* slices that it takes at once, and that share the setting up of a view */
    double setup;       /* of a view, for a pillar of voxels */
    double pass;        /* over the slab with a batch, for a voxel */
    double pixel;       /* reading and filtering one */
    double moving;      /* of a voxel to the host */
    double writing;     /* of a voxel, where nothing hides that */
} costs;

static costs costs_of(const tl_slab_job *job)
{
    if (job->context->device != TL_HOST) return (costs){BRICK_SLICES, BRICK_SLICES, 0, 6, 100, 180, 800};
    return job->survey.map_class == TL_MAPS_SLICES ? (costs){32, 32, 12, 9, 150, 0, 175}
                                                   : (costs){16, 128, 10, 4, 44, 0, 50};
}

/* For each update, with this batch, and this wait for each voxel of a finished slab. */
static double cost_of_cut(const tl_slab_job *job, const extent *largest, int64_t batch, double wait)
{
    const costs each = costs_of(job);
    const int64_t slices = job->cut.slices;
    const double views = (double)largest->slab.window.views;
    const double pixels = largest->rows_read * (double)job->files[TL_PROJECTIONS].shape[2];
    return (double)tl_round_up(slices, each.run) / (double)slices +
           each.setup / (double)tl_min(slices, each.brick) + each.pass / (double)batch +
           each.pixel * pixels / (double)tl_element_count(job->grid.size) / views + wait / views;
}

/* Thinner slabs hide more of the writing, but a cone's read the same rows again. */
static tl_status find_best_thickness(tl_slab_job *job, int64_t *slices, tl_error *error)
{
    const double most_rereading = 1.5;
    enum { LEAST_BYTES = 256 << 20, LEAST_SLICES = 2 * BRICK_SLICES };
    int64_t count = tl_slab_job_devices(job) * tl_max(job->parts, 1);
    *slices = tl_round_up(tl_ceil_div(job->grid.size[2], count), BRICK_SLICES);
    double least_read = 0;
    while (!job->in_place) {
        count *= 2;
        int64_t thinner = tl_round_up(tl_ceil_div(job->grid.size[2], count), BRICK_SLICES);
        if (thinner < LEAST_SLICES || thinner * slice_bytes(job) < LEAST_BYTES) break;
        extent found;
        if (least_read == 0) {
            TL_TRY(measure_slabs(job, *slices, &found, error));
            least_read = found.rows_read;
        }
        TL_TRY(measure_slabs(job, thinner, &found, error));
        if (found.rows_read > most_rereading * least_read) break;
        *slices = thinner;
    }
    return TL_OK;
}

static int64_t next_thinner(const tl_slab_job *job, int64_t slices)
{
    const int64_t run = costs_of(job).run;
    return slices > run ? tl_max(slices * 7 / 8 / run, 1) * run : slices / 2;
}

/* Takes the cheapest cut of at most `slices` that fits. If none does, `need` is what the smallest takes. */
static tl_status thin_to_fit(tl_slab_job *job, int64_t slices, tl_budget allowed, tl_budget *need,
                             tl_error *error)
{
    const int64_t room = job->context->device == TL_HOST ? allowed.host : allowed.gpu;
    double least = INFINITY;
    tl_slab_job best = *job;
    for (; slices > 0; slices = next_thinner(job, slices)) {
        if (slices > 1 && !job->in_place && tl_min(slices, job->grid.size[2]) * slice_bytes(job) > room)
            continue;
        extent largest;
        TL_TRY(measure_slabs(job, slices, &largest, error));
        const double ideal = cost_of_cut(job, &largest, job->survey.batch, 0);
        if (ideal >= least) break;
        for (int64_t held = 2; held > 0; held--) {
            job->cut.batch = job->survey.batch;
            const tl_budget taken = fit_batch(job, &largest, held, shortest_batch(job), allowed);
            const double wait = job->buffering.waits_on_host ? costs_of(job).moving : costs_of(job).writing;
            const double cost = cost_of_cut(job, &largest, job->cut.batch, held == 2 ? 0 : wait);
            if (least == INFINITY) *need = taken;
            if (!fits(taken, allowed) || cost >= least) continue;
            least = cost;
            best = *job;
        }
        if (least == ideal) break;
    }
    if (least < INFINITY) *job = best;
    return TL_OK;
}

static tl_status refuse(const tl_slab_job *job, tl_budget need, tl_budget allowed, tl_error *error)
{
    bool on_host = need.host > allowed.host;
    return TL_FAIL(error, TL_ERROR_MEMORY,
                   "even one slice at a time takes %.0f MiB of memory%s, but %s %.0f MiB",
                   ceil((double)(on_host ? need.host : need.gpu) / MEBIBYTE), on_host ? "" : " on the GPU",
                   job->context->memory ? "the budget is" : "a safe share of what is free is",
                   (double)(on_host ? allowed.host : allowed.gpu) / MEBIBYTE);
}

tl_status tl_cut_slabs(tl_slab_job *job, const tl_slab_cut *earlier, bool binding, tl_error *error)
{
    const tl_budget stated = tl_find_budget(job->context, tl_slab_job_devices(job)),
                    most = {stated.host + GRACE, stated.gpu + GRACE};
    if (earlier) {
        extent largest;
        TL_TRY(measure_slabs(job, earlier->slices, &largest, error));
        job->cut.batch = earlier->batch;
        if (fits(fit_batch(job, &largest, 2, earlier->batch, stated), stated)) return TL_OK;
        if (fits(fit_batch(job, &largest, 1, earlier->batch, stated), most) || binding) return TL_OK;
    }
    int64_t slices = 0;
    tl_budget need = {0};
    TL_TRY(find_best_thickness(job, &slices, error));
    TL_TRY(thin_to_fit(job, slices, stated, &need, error));
    if (fits(need, stated)) return TL_OK;
    if (!fits(need, most)) return refuse(job, need, stated, error);
    /* So small a budget is lost in the process's own needs, and single slices would only be slow. */
    tl_budget eased = {tl_clamp(2 * need.host, stated.host, most.host),
                       tl_clamp(need.gpu + need.gpu / 4, stated.gpu, most.gpu)};
    return thin_to_fit(job, slices, eased, &need, error);
}
