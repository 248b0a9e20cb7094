/* Chooses a matched pair's slabs and batches. */
#include "stream/pair_flow.h"

#include "geometry/scan.h"
#include "project/projector.h"
#include "reconstruct/iterative/part_of_scan.h"
#include <tomolith/radiograph.h>

enum {
    FEWEST_SLICES = 3,
    LAYER = 32,            /* kernels copy their input in layers of up to this many slices or rows */
    BORDER = 8,            /* around that copy */
    RUN = 16,              /* of slices, which kernels take at once */
    SPARE_BYTES = 16 << 20 /* by which the smallest cut may pass a budget */
};

/* One slice with one row would count as a problem in two dimensions, so the last slab has two. */
int64_t tl_pair_slab_start(const tl_pair_job *job, int64_t slab)
{
    const int64_t slices = job->grid->size[2];
    return slab == job->slabs ? slices : tl_clamp(slab * job->slices, 0, slices - 2);
}

tl_scan_window tl_pair_shadow(const tl_pair_job *job, int64_t slab, int64_t batch)
{
    const int64_t *size = job->grid->size, first_slice = tl_pair_slab_start(job, slab);
    const int64_t first = batch * job->views, views = tl_min(job->views, job->rays.count - first);
    if (size[2] == 1) return (tl_scan_window){first, views, 0, job->scan->options.rows};
    return tl_slab_shadow(
        job->scan, job->rays.maps, first, views, first_slice,
        (const int64_t[]){size[0], size[1], tl_pair_slab_start(job, slab + 1) - first_slice});
}

/* The slabs in hand, and the forward kernels' copy of one. */
static int64_t slab_bytes(const tl_pair_job *job, int64_t slices)
{
    const int64_t *size = job->grid->size;
    const int64_t held = slices == size[2] ? 1 : job->forward ? job->buffering.parcels : job->buffering.slabs;
    const int64_t copied = job->forward ? tl_round_up(slices, LAYER) + 4 : 0;
    return (held * slices * size[0] * size[1] + copied * (size[0] + BORDER) * (size[1] + BORDER)) *
           (int64_t)sizeof(float);
}

/* Forward, whole frames and the shadow that is added to them. Back, shadows and the kernels' copy of one. */
static int64_t view_bytes(const tl_pair_job *job)
{
    const tl_scan_options *scan = &job->scan->options;
    const int64_t rows = job->forward ? job->buffering.slabs * scan->rows + job->tallest
                                      : job->buffering.parcels * job->tallest +
                                            tl_round_up(tl_max(job->tallest, job->slices) + 4, LAYER);
    return rows * (scan->columns + BORDER) * (int64_t)sizeof(float);
}

/* However much memory there is, the output comes in a few parts, so that its writing can be hidden. */
static int64_t most_frames(int64_t frames, int64_t frame_floats, int64_t fewest)
{
    enum { PARTS = 4, FEWEST_FLOATS = 32 << 20 };
    return tl_min(tl_max(tl_ceil_div(frames, PARTS), tl_max(fewest, FEWEST_FLOATS / frame_floats)), frames);
}

static void cut_volume(tl_pair_job *job, int64_t budget)
{
    const int64_t *size = job->grid->size;
    int64_t room = job->forward ? budget / 2 : budget * 2 / 3;
    /* Each batch reads the volume again. A GPU waits for that, and loses little on thin slabs. */
    if (job->forward && job->context->device != TL_HOST)
        room = tl_clamp(slab_bytes(job, tl_min(LAYER, size[2] - 1)), budget / 4, room);
    int64_t slices = job->forward ? size[2] : most_frames(size[2], size[0] * size[1], (int64_t)8 * RUN);
    /* A whole volume is read only once, which is worth short batches. */
    if (slices < size[2] || slab_bytes(job, slices) > budget * 3 / 4)
        while (slices > FEWEST_SLICES && slab_bytes(job, slices) > room) slices--;
    const int64_t run = slices >= RUN && slices < size[2] ? RUN : 1;
    job->slabs = tl_ceil_div(size[2], slices - slices % run);
    job->slices = tl_max(tl_round_up(tl_ceil_div(size[2], job->slabs), run), tl_min(FEWEST_SLICES, size[2]));
    job->slabs = tl_ceil_div(size[2], job->slices);
}

/* For the job's buffering. Returns the floats that it reads. */
static double cut_within(tl_pair_job *job, int64_t budget)
{
    const tl_scan_options *scan = &job->scan->options;
    cut_volume(job, budget);
    job->views = scan->views;
    job->tallest = 1;
    double rows_read = 0;
    for (int64_t slab = 0; slab < job->slabs; slab++) {
        const int64_t rows = tl_pair_shadow(job, slab, 0).rows;
        job->tallest = tl_max(job->tallest, rows);
        rows_read += (double)rows;
    }
    const int64_t room = tl_max(budget - slab_bytes(job, job->slices), tl_min(budget / 2, SPARE_BYTES));
    int64_t views = tl_max(room / view_bytes(job), 1);
    if (!job->forward || job->slabs == 1)
        views = tl_min(views, most_frames(scan->views, job->tallest * scan->columns, 1));
    job->batches = tl_ceil_div(scan->views, views);
    job->views = tl_ceil_div(scan->views, job->batches);
    job->batches = tl_ceil_div(scan->views, job->views);
    if (!job->forward) return rows_read * (double)(scan->views * scan->columns);
    return (double)tl_element_count(job->grid->size) * (double)(job->slabs == 1 ? 1 : job->batches);
}

static tl_status survey(tl_pair_job *job, tl_error *error)
{
    tl_scan *carried = NULL;
    if (job->directions)
        TL_TRY(tl_scan_in_volume_axes(job->scan, job->directions, job->grid->centre, &carried, error));
    tl_status status = tl_rays_init(&job->rays, carried ? carried : job->scan, job->grid, error);
    tl_scan_free(carried);
    if (job->projector.model == TL_MODEL_AUTO) job->projector.model = tl_usual_model(&job->rays);
    return status;
}

tl_status tl_cut_pair(tl_pair_job *job, tl_error *error)
{
    TL_TRY(survey(job, error));
    const tl_scan_options *scan = &job->scan->options;
    const int64_t *size = job->grid->size, single = sizeof(float), host = job->budget.host / job->devices;
    const int64_t slice = size[0] * size[1], view = scan->rows * scan->columns;
    int64_t budget = job->budget.gpu;
    const tl_context *each = job->context;
    for (int64_t i = 0; i < job->devices; i++, each = each->next)
        if (each->device == TL_HOST) budget = tl_min(budget, host);

    /* A second buffer for the output hides its writing, but leaves less room, so more is read again. */
    job->buffering.parcels = 2;
    job->buffering.slabs = 1;
    const double read_with_one = cut_within(job, budget), written = job->forward
                                                                        ? (double)view * (double)scan->views
                                                                        : (double)slice * (double)size[2];
    job->buffering.slabs = 2;
    if (cut_within(job, budget) > read_with_one + written ||
        slab_bytes(job, job->slices) + view_bytes(job) > budget) {
        job->buffering.slabs = 1;
        cut_within(job, budget);
    }
    const int64_t least = slab_bytes(job, job->slices) + view_bytes(job);
    if (least > budget || (job->forward && job->slabs == 1)) job->buffering.parcels = 1;
    const tl_flow_sizes sizes = {0, (job->forward ? view : slice) * single,
                                 job->forward ? job->views : job->slices};
    tl_size_pieces(job->context, host, sizes, &job->buffering);
    if (slab_bytes(job, job->slices) + view_bytes(job) <= budget + SPARE_BYTES) return TL_OK;
    return TL_FAIL(error, TL_ERROR_MEMORY,
                   "a few slices and one view would take %.0f MiB of memory on %s, but %.0f MiB may be used",
                   ceil((double)(slab_bytes(job, job->slices) + view_bytes(job)) / (1 << 20)),
                   job->context->info.name, (double)budget / (1 << 20));
}
