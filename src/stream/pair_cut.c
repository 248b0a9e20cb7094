#include "stream/pair_cut.h"

#include "geometry/scan.h"
#include "ops/project/projector.h"
#include <tomolith/radiograph.h>

enum { FEWEST_LAYERS = 3, BORDER = 8 }; /* the second lies around a kernel's copy of its input */

static bool is_on_cpus(const tl_pair_job *job)
{
    const tl_context *each = job->context;
    for (int64_t i = 0; i < job->devices; i++, each = each->next)
        if (each->device != TL_HOST) return false;
    return true;
}

static int64_t copied_slices(const tl_pair_job *job, int64_t slices)
{
    if (!is_on_cpus(job)) return tl_round_up(slices, TL_COPIED_TOGETHER) + 4;
    return tl_max(tl_round_up(slices, slices <= TL_SLICE_RUN ? TL_SLICE_RUN : TL_COPIED_TOGETHER),
                  slices + slices / TL_SLICE_RUN) +
           4;
}

int64_t tl_pair_slab_bytes(const tl_pair_job *job, int64_t layers)
{
    const tl_pair_cut *cut = &job->cut;
    int64_t size[3] = {job->grid->size[0], job->grid->size[1], job->grid->size[2]};
    const int64_t held = layers == size[cut->axis] ? 1
                         : job->forward            ? cut->buffering.parcels
                                                   : cut->buffering.slabs;
    size[cut->axis] = layers;
    const int64_t copied = job->forward ? copied_slices(job, size[2]) : 0;
    return (held * tl_element_count(size) + copied * (size[0] + BORDER) * (size[1] + BORDER)) *
           (int64_t)sizeof(float);
}

int64_t tl_pair_view_bytes(const tl_pair_job *job)
{
    const tl_pair_cut *cut = &job->cut;
    const int64_t copied = tl_max(cut->tallest, cut->axis == TL_SLICES ? cut->layers : 0) + 4;
    const int64_t rows =
        job->forward ? cut->buffering.slabs * cut->band + cut->tallest
                     : cut->buffering.parcels * cut->tallest + tl_round_up(copied, TL_COPIED_TOGETHER);
    return rows * (job->scan->options.columns + BORDER) * (int64_t)sizeof(float);
}

int64_t tl_pair_least_bytes(const tl_pair_job *job)
{
    return tl_pair_slab_bytes(job, job->cut.layers) + tl_pair_view_bytes(job);
}

/* However much memory there is, the output comes in a few parts, so that its writing can be hidden. */
static int64_t most_frames(int64_t frames, int64_t frame_floats, int64_t fewest)
{
    enum { PARTS = 4, FEWEST_FLOATS = 32 << 20 };
    return tl_min(tl_max(tl_ceil_div(frames, PARTS), tl_max(fewest, FEWEST_FLOATS / frame_floats)), frames);
}

static int64_t evened(int64_t total, int64_t most) { return tl_ceil_div(total, tl_ceil_div(total, most)); }

/* The layers that the kernels take at once. */
static int64_t run_of(const tl_pair_job *job, int64_t layers)
{
    enum { GPU_BRICK = 64 };
    if (layers < TL_SLICE_RUN || (job->forward && job->cut.axis == TL_WALLS)) return 1;
    return !job->forward && !is_on_cpus(job) && layers >= (int64_t)2 * GPU_BRICK ? GPU_BRICK : TL_SLICE_RUN;
}

void tl_cut_volume(tl_pair_job *job, int64_t budget, int64_t room)
{
    tl_pair_cut *cut = &job->cut;
    const int64_t *size = job->grid->size, total = size[cut->axis];
    int64_t layers =
        job->forward ? total : most_frames(total, tl_element_count(size) / total, (int64_t)8 * TL_SLICE_RUN);
    /* A whole volume is read only once, which is worth short batches. */
    if (layers < total || tl_pair_slab_bytes(job, layers) > budget * 3 / 4)
        while (layers > FEWEST_LAYERS && tl_pair_slab_bytes(job, layers) > room) layers--;
    const int64_t run = layers < total ? run_of(job, layers) : 1;
    cut->layers =
        tl_max(tl_round_up(evened(total, layers - layers % run), run), tl_min(FEWEST_LAYERS, total));
    cut->band = job->scan->options.rows;
    cut->tallest = 0;
    if (job->forward && cut->axis == TL_WALLS) return;
    for (int64_t slab = 0; slab < tl_count_pair_slabs(job); slab++)
        cut->tallest = tl_max(cut->tallest, tl_max(tl_pair_slab_rows(job, slab), 1));
}

void tl_cut_views(tl_pair_job *job, int64_t room)
{
    const tl_scan_options *scan = &job->scan->options;
    int64_t views = tl_max(room / tl_pair_view_bytes(job), 1);
    if (!job->forward || tl_count_pair_slabs(job) == 1)
        views = tl_min(views, most_frames(scan->views, tl_max(job->cut.tallest, 1) * scan->columns, 1));
    job->cut.views = evened(scan->views, views);
}

double tl_sum_over_terms(const tl_pair_job *job, double (*cost)(const tl_pair_job *, const tl_pair_part *))
{
    enum { SAMPLED_OUTPUTS = 3 };
    const int64_t outputs = tl_count_pair_outputs(job), sampled = tl_min(outputs, SAMPLED_OUTPUTS);
    double sum = 0;
    for (int64_t i = 0; i < sampled; i++) {
        const tl_pair_part output = tl_pair_output(job, (2 * i + 1) * outputs / (2 * sampled));
        for (int64_t index = 0; index < tl_count_pair_terms(job, &output); index++) {
            const tl_pair_part term = tl_pair_term(job, &output, index);
            if (term.rays.rows > 0) sum += cost(job, &term);
        }
    }
    return sum * (double)outputs / (double)sampled;
}

void tl_consider_cut(const tl_pair_job *job, int64_t budget, double cost, tl_pair_choice *best)
{
    const tl_pair_choice tried = {job->cut, tl_max(tl_pair_least_bytes(job) - budget, 0), cost};
    if (tried.excess < best->excess || (tried.excess == best->excess && tried.cost < best->cost))
        *best = tried;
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

static void size_pieces(tl_pair_job *job, int64_t host_budget)
{
    tl_pair_cut *cut = &job->cut;
    int64_t size[3] = {job->grid->size[0], job->grid->size[1], job->grid->size[2]};
    size[cut->axis] = cut->layers;
    const int64_t frame = job->forward ? cut->band * job->scan->options.columns : size[0] * size[1];
    const tl_flow_sizes sizes = {0, frame * (int64_t)sizeof(float), job->forward ? cut->views : size[2]};
    tl_size_pieces(job->context, host_budget, sizes, &cut->buffering);
}

tl_status tl_cut_pair(tl_pair_job *job, tl_error *error)
{
    TL_TRY(survey(job, error));
    const int64_t host = job->budget.host / job->devices;
    int64_t budget = job->budget.gpu;
    const tl_context *each = job->context;
    for (int64_t i = 0; i < job->devices; i++, each = each->next)
        if (each->device == TL_HOST) budget = tl_min(budget, host);

    (is_on_cpus(job) ? tl_cut_for_cpu : tl_cut_for_gpu)(job, budget);
    if (job->forward && tl_count_pair_slabs(job) == 1) job->cut.buffering.parcels = 1;
    size_pieces(job, host);
    if (tl_pair_least_bytes(job) <= budget + TL_SPARE_BYTES) return TL_OK;
    return TL_FAIL(error, TL_ERROR_MEMORY,
                   "a few slices and one view would take %.0f MiB of memory on %s, but %.0f MiB may be used",
                   ceil((double)tl_pair_least_bytes(job) / (1 << 20)), job->context->info.name,
                   (double)budget / (1 << 20));
}
