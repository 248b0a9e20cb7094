#include "ops/fbp/plan.h"

#include "backend/cpu/backproject/backprojector.h"
#include "ops/fbp/reduction.h"
#include "ops/fbp/seam.h"

static tl_status plan_circle(const tl_reduction *reduction, const tl_grid *grid,
                             const tl_reconstruct_options *options, tl_fbp_plan *plan, tl_error *error)
{
    tl_circle circle;
    tl_weights weights = {0};
    tl_status status = tl_circle_init(&circle, NULL, reduction->scan, grid, false, error);
    if (status == TL_OK) status = tl_weights_init(&weights, circle.filtered, error);
    if (status == TL_OK) {
        tl_backprojector *backprojector = &circle.backprojector;
        tl_backprojector_window(backprojector, -weights.lead, weights.width, 0, backprojector->problem.rows);
        *plan = (tl_fbp_plan){.field = tl_field_of_circle(&circle, &weights),
                              .batch = tl_circle_batch(&circle, tl_reduced_area(reduction)),
                              .rebinned = circle.upright || tl_has_seam(&weights),
                              .plain = !reduction->reduced && !circle.orbit.moved && !circle.upright &&
                                       !weights.shared && circle.repeats[0] + circle.repeats[1] == 0 &&
                                       weights.redundancy.turn.covered > TL_PI - 1e-9 &&
                                       weights.redundancy.turn.arc_count < 2,
                              .together = tl_has_seam(&weights),
                              .map_class = backprojector->problem.map_class,
                              .width = weights.width,
                              .repeats = circle.repeats[0] + circle.repeats[1]};
        status = tl_choose_gridding(&backprojector->problem, options, &plan->gridding, error);
    }
    tl_weights_free(&weights);
    tl_circle_free(&circle);
    return status;
}

tl_status tl_plan_fbp(const tl_scan *scan, const tl_grid *grid, const tl_reconstruct_options *options,
                      tl_fbp_plan *plan, tl_error *error)
{
    tl_reduction reduction;
    const tl_helix *helix = &reduction.helix;
    tl_status status = tl_reduction_init(&reduction, scan, grid, error);
    if (status == TL_OK && helix->scan) status = tl_choose_gridding(NULL, options, &plan->gridding, error);
    if (status == TL_OK && helix->scan)
        *plan = (tl_fbp_plan){.field = tl_field_of_helix(helix),
                              .batch = TL_MAX_BATCH,
                              .tracked = !helix->steady,
                              .together = true,
                              .map_class = TL_MAPS_GENERAL,
                              .width = tl_max(helix->columns, reduction.scan->options.columns)};
    else if (status == TL_OK)
        status = plan_circle(&reduction, grid, options, plan, error);
    plan->backprojection = plan->gridding.length ? TL_BACKPROJECTION_FOURIER : TL_BACKPROJECTION_DIRECT;
    plan->real_columns = reduction.reduced ? scan->options.columns : 0;
    plan->row_size = reduction.layouts[1].size;
    tl_reduction_free(&reduction);
    return status;
}

static int64_t filtered_rows(const tl_fbp_plan *plan, const tl_fbp_load *load)
{
    return (int64_t)ceil((double)load->window.rows / plan->row_size) + plan->repeats;
}

static int64_t window_pixels(const tl_fbp_plan *plan, const tl_fbp_load *load)
{
    return load->window.views * filtered_rows(plan, load) * plan->width;
}

int64_t tl_helix_pixels(const tl_fbp_plan *plan, const tl_fbp_load *load)
{
    enum { MOST_PIXELS = 512 << 20, WINDOWS = 8 }; /* that many hold a whole ring */
    return tl_clamp(window_pixels(plan, load) / TL_MAX_BATCH * WINDOWS * load->batch, 1, MOST_PIXELS);
}

/* The back projector's own layout of a batch: by groups of slices where those are independent. */
static int64_t packed_floats(const tl_context *context, const tl_fbp_plan *plan, const tl_fbp_load *load)
{
    enum { MOST_FLOATS = 64 << 20, BORDER_COLUMNS = 96, GPU_GROUP = 64, CPU_GROUP = 32 };
    bool on_gpu = context->device != TL_HOST;
    int64_t row = plan->width + BORDER_COLUMNS;
    if (plan->map_class == TL_MAPS_SLICES) {
        int64_t group = on_gpu ? GPU_GROUP : CPU_GROUP, floats = load->batch * row * (group + group / 16);
        return tl_min(tl_ceil_div(load->slices, group) * floats, tl_max(MOST_FLOATS, floats));
    }
    if (on_gpu) return 0;
    /* The general kernel keeps each pixel twice. */
    int64_t floats = tl_packed_view_floats(plan->width, filtered_rows(plan, load));
    return tl_max(tl_min(load->batch * floats, MOST_FLOATS), 2 * floats);
}

int64_t tl_fbp_work_bytes(const tl_context *context, const tl_fbp_plan *plan, const tl_fbp_load *load)
{
    enum { FILTER_FLOATS = 16 * 5 }; /* for each column and thread */
    enum { TRACK_FLOATS = 7 };       /* a track and a delay */
    int64_t frame = filtered_rows(plan, load) * (plan->width + TL_PITCH_MULTIPLE);
    /* The flat and the dark; and beside them, what is staged for a GPU, or the rebinner's tables. */
    int64_t floats = (context->device == TL_HOST && !plan->rebinned ? 2 : 8) * frame;
    if (context->device == TL_HOST) floats += tl_pool_size(context->pool) * plan->width * FILTER_FLOATS;
    if (plan->field.weighting == TL_WEIGHTING_HELICAL)
        floats += tl_helix_pixels(plan, load) + 2 * window_pixels(plan, load);
    else if (plan->gridding.length)
        floats += (load->window.views + (plan->rebinned ? 2 * load->batch : 0)) * frame +
                  tl_gridding_floats(context, &plan->gridding, load->window.views, load->slices);
    else
        floats += (plan->rebinned ? 3 : 1) * load->batch * frame + packed_floats(context, plan, load);
    if (plan->tracked) floats += load->window.views * plan->width * TRACK_FLOATS;
    /* The real flat and dark, the integrals in hand, and the reduced views. */
    const int64_t real = load->window.rows * plan->real_columns;
    const int64_t views = plan->field.weighting == TL_WEIGHTING_HELICAL ? load->window.views : load->batch;
    if (real) floats += 3 * real + tl_min(views * real, TL_REDUCED_AT_ONCE) + views * frame;
    return floats * (int64_t)sizeof(float);
}
