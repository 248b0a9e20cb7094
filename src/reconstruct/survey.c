#include "reconstruct/survey.h"

#include "backend/cpu/backprojector.h"
#include "geometry/helix.h"
#include "geometry/upright.h"
#include "project/backprojector.h"
#include "reconstruct/weights.h"

static tl_status survey_circle(const tl_scan *scan, const tl_grid *grid, tl_fbp_survey *survey,
                               tl_error *error)
{
    tl_backprojector plan;
    tl_weights weights = {0};
    tl_status status = tl_backprojector_init(&plan, NULL, scan, grid, error);
    if (status == TL_OK) status = tl_weights_init(&weights, scan, error);
    if (status == TL_OK) {
        int64_t first_row = 0, rows = 0;
        tl_backprojector_rows(&plan, &first_row, &rows);
        tl_backprojector_window(&plan, -weights.lead, weights.width, first_row, rows);
        *survey = (tl_fbp_survey){.weighting = weights.weighting,
                                  .covered_degrees = weights.covered_degrees,
                                  .batch = tl_usual_batch(&plan.problem),
                                  .map_class = plan.problem.map_class,
                                  .width = weights.width};
    }
    tl_weights_free(&weights);
    tl_backprojector_free(&plan);
    return status;
}

tl_status tl_survey_fbp(const tl_scan *scan, const tl_grid *grid, tl_fbp_survey *survey, tl_error *error)
{
    tl_helix helix;
    tl_scan *upright = NULL;
    tl_status status = tl_helix_init(&helix, scan, error);
    if (status == TL_OK && helix.scan) {
        *survey =
            (tl_fbp_survey){.weighting = TL_WEIGHTING_HELICAL,
                            .covered_degrees = tl_degrees(helix.turned[scan->options.views - 1] + helix.step),
                            .batch = TL_MAX_BATCH,
                            .map_class = TL_MAPS_GENERAL,
                            .tracked = !helix.steady,
                            .width = tl_max(helix.columns, scan->options.columns)};
    } else if (status == TL_OK) {
        status = tl_upright_scan(scan, &upright, error);
        if (status == TL_OK) status = survey_circle(upright ? upright : scan, grid, survey, error);
        survey->rebinned = upright != NULL;
    }
    tl_scan_free(upright);
    tl_helix_free(&helix);
    return status;
}

static int64_t window_pixels(const tl_fbp_survey *survey, const tl_fbp_load *load)
{
    return load->window.views * load->window.rows * survey->width;
}

int64_t tl_helix_pixels(const tl_fbp_survey *survey, const tl_fbp_load *load)
{
    enum { MOST_PIXELS = 512 << 20, WINDOWS = 8 }; /* that many hold a whole ring */
    return tl_clamp(window_pixels(survey, load) / TL_MAX_BATCH * WINDOWS * load->batch, 1, MOST_PIXELS);
}

/* The back projector's own layout of a batch: by groups of slices where those are independent. */
static int64_t packed_floats(const tl_context *context, const tl_fbp_survey *survey, const tl_fbp_load *load)
{
    enum { MOST_FLOATS = 64 << 20, BORDER_COLUMNS = 96, GPU_GROUP = 64, CPU_GROUP = 32 };
    bool on_gpu = context->device != TL_HOST;
    int64_t row = survey->width + BORDER_COLUMNS;
    if (survey->map_class == TL_MAPS_SLICES) {
        int64_t group = on_gpu ? GPU_GROUP : CPU_GROUP, floats = load->batch * row * (group + group / 16);
        return tl_min(tl_ceil_div(load->slices, group) * floats, tl_max(MOST_FLOATS, floats));
    }
    if (on_gpu) return 0;
    /* The general kernel keeps each pixel twice. */
    int64_t floats = tl_packed_view_floats(survey->width, load->window.rows);
    return tl_max(tl_min(load->batch * floats, MOST_FLOATS), 2 * floats);
}

int64_t tl_fbp_work_bytes(const tl_context *context, const tl_fbp_survey *survey, const tl_fbp_load *load)
{
    enum { FILTER_FLOATS = 16 * 5 }; /* for each column and thread */
    enum { TRACK_FLOATS = 7 };       /* a track and a delay */
    int64_t frame = load->window.rows * (survey->width + TL_PITCH_MULTIPLE);
    /* The flat and the dark; and beside them, what is staged for a GPU, or the rebinner's tables. */
    int64_t floats = (context->device == TL_HOST && !survey->rebinned ? 2 : 8) * frame;
    if (context->device == TL_HOST) floats += tl_pool_size(context->pool) * survey->width * FILTER_FLOATS;
    if (survey->weighting == TL_WEIGHTING_HELICAL)
        floats += tl_helix_pixels(survey, load) + 2 * window_pixels(survey, load);
    else
        floats += (survey->rebinned ? 3 : 1) * load->batch * frame + packed_floats(context, survey, load);
    if (survey->tracked) floats += load->window.views * survey->width * TRACK_FLOATS;
    return floats * (int64_t)sizeof(float);
}
