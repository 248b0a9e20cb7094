#include "estimate/metal.h"

#include "geometry/grid.h"
#include "geometry/scan.h"
#include "stream/project_arrays.h"

enum { MOST_COLUMNS = 512, PRIORS = 2, BINS = 2048 };

/* Over the object's bulk. Bone reaches 5 times soft tissue, and steel 7 times aluminium or more. */
static const double LEAST_PEAK = 6.5, LEAST_THRESHOLD = 4;

typedef struct search {
    tl_fit_input *input;
    tl_found_metal *found;
    tl_overview overview;
    tl_grid grid;
    tl_held volume;
    tl_array middle; /* the slices of the usual grid */
} search;

/* A cone's outer rays leave the usual grid behind the axis. */
static tl_status hold_volume(search *self, tl_error *error)
{
    const tl_overview *overview = &self->overview;
    const tl_vector source = tl_affine_point(&overview->field.frame, overview->scan->views[0].source);
    const int64_t slices = overview->grid.size[2];
    int64_t more = 0;
    if (tl_scan_is_cone(overview->scan) && slices > 1 && overview->field.weighting != TL_WEIGHTING_HELICAL)
        more =
            (int64_t)ceil((double)slices / 2 * fmin(overview->field.radius / hypot(source.x, source.y), 1));
    self->grid = overview->grid;
    self->grid.size[2] += 2 * more;
    const int64_t *size = self->grid.size;
    TL_TRY(tl_hold(self->input, (int64_t[]){size[2], size[1], size[0]}, &self->volume, error));
    self->middle = tl_array_slice(&self->volume.array, 0, more, slices);
    return TL_OK;
}

/* Even bins from zero to the peak. The first also holds what is negative, so that noise in air cancels. */
typedef struct histogram {
    double peak, counts[BINS], sums[BINS];
} histogram;

static void fill_histogram(const tl_array *volume, histogram *made)
{
    const float *values = volume->data;
    *made = (histogram){.peak = tl_peak_value(volume)};
    for (int64_t i = 0; i < tl_element_count(volume->shape) && isfinite(made->peak); i++) {
        const int64_t bin = values[i] > 0 ? tl_min((int64_t)(values[i] / made->peak * BINS), BINS - 1) : 0;
        made->counts[bin]++;
        made->sums[bin] += values[i];
    }
}

static double sum_of(const double *bins, int first, int end)
{
    double sum = 0;
    for (int bin = first; bin < end; bin++) sum += bins[bin];
    return sum;
}

/* The value that halves the sum of the bins before `end`; or 0. */
static double bulk_of(const histogram *values, int end)
{
    double rest = sum_of(values->sums, 0, end) / 2;
    for (int bin = 0; bin < end && rest > 0; bin++) {
        if (values->sums[bin] >= rest) return values->peak * (bin + rest / values->sums[bin]) / BINS;
        rest -= values->sums[bin];
    }
    return 0;
}

/* The voxels within a quarter of this value. */
static double count_near(const histogram *values, double value)
{
    const double bin = value / values->peak * BINS;
    return sum_of(values->counts, (int)(0.75 * bin), (int)(1.25 * bin) + 1);
}

/* Or 0 if nothing stands out, or if that is most of the object. It rises past any material that it would cut
 * through. */
static double choose_threshold(const histogram *values)
{
    enum { TRIALS = 32 };
    const double bulk = bulk_of(values, BINS / 3), peak = values->peak;
    if (bulk == 0 || peak < LEAST_PEAK * bulk ||
        sum_of(values->sums, 0, BINS / 3) < sum_of(values->sums, BINS / 3, BINS))
        return 0;
    const double lowest = fmax(LEAST_THRESHOLD * bulk, sqrt(bulk * peak));
    double best = lowest;
    for (int trial = 1; trial <= TRIALS && lowest < peak / 3; trial++) {
        const double value = lowest * pow(peak / 3 / lowest, (double)trial / TRIALS);
        if (count_near(values, value) < count_near(values, best) / 2) best = value;
    }
    return tl_to_digits(best, 2);
}

/* Leaves 1 in the metal, and 0 elsewhere. */
static void segment(search *self)
{
    const double margin = 2.3; /* voxels, and no simple fraction, so that no voxel's centre lies on the box */
    const tl_grid *grid = &self->grid;
    tl_found_metal *found = self->found;
    float *value = self->volume.array.data;
    for (int axis = 0; axis < 3; axis++) found->box[axis] = (tl_range){INFINITY, -INFINITY};
    for (int64_t i = 0; i < tl_element_count(grid->size); i++) {
        value[i] = value[i] >= found->metal.threshold ? 1 : 0;
        if (value[i] == 0) continue;
        const int64_t at[] = {i % grid->size[0], i / grid->size[0] % grid->size[1],
                              i / grid->size[0] / grid->size[1]};
        for (int axis = 0; axis < 3; axis++) {
            tl_range *range = &found->box[axis];
            range->low = fmin(range->low, tl_grid_position(grid, axis, (double)at[axis] - margin));
            range->high = fmax(range->high, tl_grid_position(grid, axis, (double)at[axis] + margin));
        }
        found->volume += grid->voxel[0] * grid->voxel[1] * grid->voxel[2];
    }
}

/* Makes air and the bulk even, and keeps what is denser. Ramps join them, so that edges stay smooth. */
static void flatten(const tl_array *volume, double bulk)
{
    float *values = volume->data;
    for (int64_t i = 0; i < tl_element_count(volume->shape); i++) {
        const double ratio = bulk > 0 ? values[i] / bulk : 0;
        const double flat =
            ratio < 1 ? fmin(fmax(2 * ratio - 0.5, 0), 1) : fmin(fmax(2 * ratio - 1.5, 1), ratio);
        values[i] = (float)(bulk * flat);
    }
}

/* Joseph's model reaches a voxel beyond the metal, which gives the trace its margin. */
static tl_status project(search *self, const tl_array *lines, tl_error *error)
{
    tl_context context = tl_steady_context(self->input);
    const tl_scan *scan = self->overview.scan;
    tl_projector_options options = tl_projector_defaults();
    options.model = TL_MODEL_JOSEPH;
    tl_apply_options apply = tl_apply_defaults();
    apply.progress = tl_report_span;
    apply.progress_user = &self->input->progress;
    const int64_t budget = tl_context_device_budget(&context), voxels = tl_element_count(self->grid.size),
                  rays = tl_element_count(lines->shape),
                  copies = context.device == TL_HOST ? 0 : (voxels + rays) * (int64_t)sizeof(float);
    tl_projector *projector = NULL;
    tl_status status = tl_projector_create(&context, scan, &self->grid, &options, &projector, error);
    if (status == TL_OK && copies + tl_plan_bytes(voxels, lines->shape[0], rays / lines->shape[0]) > budget)
        status = tl_keep_to_slabs(projector, scan, budget, &(int64_t){0}, error);
    if (status == TL_OK) status = tl_project(projector, &self->volume.array, lines, &apply, error);
    tl_projector_free(projector);
    return status;
}

/* Replaces the trace from the prior in hand, and makes a better prior from the volume that this gives. */
static tl_status improve_prior(search *self, tl_error *error)
{
    tl_found_metal *found = self->found;
    const tl_array *lines = &self->overview.lines.array;
    const int64_t rays = tl_element_count(lines->shape);
    tl_replace_trace(self->input->context.pool, &found->metal,
                     (tl_scan_window){.views = lines->shape[0], .rows = lines->shape[1]}, lines);
    found->typical = tl_typical_value(lines);
    found->metal.offset = (float)fmax(found->typical / 4, 1e-3);
    TL_TRY(tl_reconstruct_overview(self->input, &self->overview, lines, &self->grid, &self->volume.array,
                                   error));
    histogram counted;
    fill_histogram(&self->middle, &counted);
    flatten(&self->volume.array, bulk_of(&counted, BINS));
    /* The lines remember the trace while the prior is overwritten. */
    float *values = lines->data, *prior = found->prior.array.data;
    for (int64_t i = 0; i < rays; i++) values[i] = prior[i] < 0 ? NAN : values[i];
    TL_TRY(project(self, &found->prior.array, error));
    for (int64_t i = 0; i < rays; i++)
        prior[i] = (prior[i] + found->metal.offset) * (isnan(values[i]) ? -1.0F : 1);
    return TL_OK;
}

/* It starts even, which gives plain interpolation. */
static tl_status make_prior(search *self, tl_error *error)
{
    tl_found_metal *found = self->found;
    TL_TRY(tl_hold(self->input, self->overview.lines.array.shape, &found->prior, error));
    TL_TRY(project(self, &found->prior.array, error));
    float *prior = found->prior.array.data;
    const double grazing = self->grid.voxel[0] / 100;
    for (int64_t i = 0; i < tl_element_count(found->prior.array.shape); i++)
        prior[i] = prior[i] > grazing ? -1 : 1;
    found->metal.prior = found->prior.array;
    found->metal.bin[0] = found->metal.bin[1] = 1;
    for (int pass = 0; pass < PRIORS; pass++) TL_TRY(improve_prior(self, error));
    memcpy(found->metal.bin, self->overview.bin, sizeof found->metal.bin);
    found->is_found = true;
    return TL_OK;
}

static tl_status find(search *self, double threshold, tl_error *error)
{
    tl_found_metal *found = self->found;
    TL_TRY(tl_take_overview(self->input, MOST_COLUMNS, &self->overview, error));
    TL_TRY(hold_volume(self, error));
    TL_TRY(tl_reconstruct_overview(self->input, &self->overview, &self->overview.lines.array, &self->grid,
                                   &self->volume.array, error));
    histogram counted;
    fill_histogram(&self->middle, &counted);
    found->metal.threshold = threshold > 0 ? threshold : choose_threshold(&counted);
    if (found->metal.threshold > 0) segment(self);
    return found->volume > 0 ? make_prior(self, error) : TL_OK;
}

tl_status tl_find_metal(tl_fit_input *input, double threshold, tl_found_metal *found, tl_error *error)
{
    search self = {.input = input, .found = found};
    const tl_status status = find(&self, threshold, error);
    tl_let_go(input, &self.volume);
    tl_overview_free(input, &self.overview);
    return status;
}

void tl_found_metal_free(tl_found_metal *found)
{
    tl_release_scratch(&found->prior.scratch);
    tl_release_scratch(&found->kept.scratch);
}
