#include "estimate/calibrate/model.h"

#include "core/memory.h"
#include "estimate/calibrate/support.h"
#include "geometry/grid.h"
#include <tomolith/sample.h>

#include <stdlib.h>

tl_status tl_scan_of_level(const tl_frame_level *level, const tl_trial *trial, tl_scan **scan,
                           tl_error *error)
{
    tl_scan *whole = NULL;
    TL_TRY(tl_scan_of_trial(trial, &whole, error));
    tl_scan flattened = *whole;
    if (level->layouts[1].count == 1) {
        flattened.options.central_row = level->layouts[1].first;
        flattened.options.roll_degrees = flattened.options.axis_tilt_degrees = 0;
        for (int64_t view = 0; whole->shifts && view < whole->options.views; view++)
            for (int i = TL_MODE_ROW; i < TL_SHIFT_NUMBERS; i++)
                whole->shifts[view * TL_SHIFT_NUMBERS + i] = 0;
    }
    const tl_status status = tl_scan_with_pixels(&flattened, level->layouts, scan, error);
    tl_scan_free(whole);
    return status;
}

typedef struct view_work {
    tl_fit_model *model;
    tl_view_task task;
    const void *argument;
} view_work;

static void run_view(void *work, int64_t view, int worker)
{
    const view_work *self = work;
    (void)worker;
    self->task(self->model, view, self->argument);
}

void tl_for_each_view(tl_fit_model *model, tl_view_task task, const void *argument)
{
    tl_pool_run(model->context->pool, model->views, run_view, &(view_work){model, task, argument});
}

double tl_total_energy(const tl_fit_model *model)
{
    double sum = 0;
    for (int64_t view = 0; view < model->views; view++) sum += model->energies[view];
    return sum;
}

static double swept_radians(const tl_scan_options *scan)
{
    const tl_range range = tl_range_of(scan->degrees, scan->views);
    return tl_radians(range.high - range.low);
}

double tl_leverage(const tl_fit_model *model, int mode)
{
    const tl_scan_options *scan = &model->scan->options;
    const double radius = (double)scan->columns / 4,
                 fan = tl_scan_is_cone(model->scan) ? radius * scan->pixel[0] / scan->source_to_detector : 0;
    if (mode == TL_MODE_COLUMN || mode == TL_MODE_ROW) return 1 / model->level->layouts[mode].size;
    if (mode == TL_MODE_RANGE) return radius * swept_radians(scan) / 4;
    if (mode == TL_MODE_DISTANCE) return radius * fan;
    return radius * tl_radians(1) * (mode == TL_MODE_SLANT ? fan : 1);
}

static tl_status make_projector(tl_fit_model *model, const tl_trial *trial, tl_error *error)
{
    tl_projector_free(model->projector);
    tl_scan_free(model->scan);
    model->projector = NULL;
    model->scan = NULL;
    TL_TRY(tl_scan_of_level(model->level, trial, &model->scan, error));
    /* The default changes with the roll, and its weights jump from one geometry to the next, which biases a
     * fit. In one plane it does neither. */
    tl_projector_options options = tl_projector_defaults();
    if (model->scan->options.rows > 1) options.model = TL_MODEL_JOSEPH;
    return tl_projector_create(model->context, model->scan, &model->grid, &options, &model->projector, error);
}

static tl_status allocate_floats(float **floats, int64_t count, tl_error *error)
{
    if (!*floats) *floats = tl_allocate_aligned(count, sizeof **floats, error);
    return *floats ? TL_OK : TL_ERROR_MEMORY;
}

static void weigh_projections(tl_fit_model *model, int64_t view, const void *unused)
{
    const int64_t first = view * model->pixels;
    (void)unused;
    model->energies[view] = tl_apply_ramp(&model->ramp, (const float *)model->level->integrals.data + first,
                                          model->residual + first);
}

tl_status tl_open_model(tl_fit_model *model, tl_context *context, const tl_frame_level *level,
                        const tl_trial *trial, bool is_aligned, tl_error *error)
{
    const int64_t *shape = level->integrals.shape, views = shape[0];
    *model =
        (tl_fit_model){.context = context, .level = level, .views = views, .pixels = shape[1] * shape[2]};
    TL_TRY(tl_scan_of_level(level, trial, &model->scan, error));
    model->grid = tl_grid_around(model->scan);
    TL_TRY(tl_find_support(model->scan, is_aligned ? &level->integrals : NULL, &model->grid, &model->support,
                           error));
    model->voxels = tl_element_count(model->grid.size);
    /* Beyond the frequency at which neighbouring views part, each weighs alone. */
    const tl_scan_options *scan = &model->scan->options;
    const double parting =
        2 * TL_PI * (double)views /
        (fmin(swept_radians(scan), 2 * TL_PI) * (double)tl_max(model->grid.size[0], model->grid.size[1]));
    model->ramp = tl_ramp_for(shape[1], shape[2], !tl_lies_sideways(scan), fmin(parting, 1.5));

    TL_TRY(tl_changes_init(&model->part, views, error));
    model->volume = tl_allocate(model->voxels, sizeof *model->volume, error);
    model->grams = tl_allocate(views, sizeof *model->grams, error);
    model->products = tl_allocate(views, sizeof *model->products, error);
    model->energies = tl_allocate(views, sizeof *model->energies, error);
    if (!model->volume || !model->grams || !model->products || !model->energies) return TL_ERROR_MEMORY;
    TL_TRY(allocate_floats(&model->gradient, model->voxels, error));
    TL_TRY(allocate_floats(&model->smoothed, model->voxels, error));
    TL_TRY(allocate_floats(&model->direction, model->voxels, error));
    TL_TRY(allocate_floats(&model->residual, views * model->pixels, error));
    TL_TRY(allocate_floats(&model->frames, views * model->pixels, error));
    tl_for_each_view(model, weigh_projections, NULL);
    model->signal = model->misfit = tl_total_energy(model);
    return TL_OK;
}

tl_status tl_carry_volume(tl_fit_model *model, const tl_fit_model *from, tl_error *error)
{
    const tl_grid *old = &from->grid;
    tl_affine matrix = {0};
    for (int axis = 0; axis < 3; axis++) {
        matrix.rows[axis][axis] = model->grid.voxel[axis] / old->voxel[axis];
        matrix.rows[axis][3] =
            (tl_grid_position(&model->grid, axis, 0) - tl_grid_position(old, axis, 0)) / old->voxel[axis];
    }
    const tl_array image = tl_model_volume(from, from->volume),
                   output = tl_model_volume(model, model->volume);
    tl_sampler_options options = tl_sampler_defaults();
    options.boundary = TL_BOUNDARY_CLAMP;
    tl_resample_options mapping = tl_resample_defaults();
    mapping.matrix = &matrix;
    tl_sampler *sampler = NULL;
    TL_TRY(tl_sampler_create(model->context, &image, &options, &sampler, error));
    const tl_status status = tl_resample(sampler, &output, &mapping, error);
    tl_sampler_free(sampler);
    const int64_t *size = model->grid.size;
    for (int64_t line = 0; line < size[1] * size[2]; line++) {
        const tl_span span = model->support[line % size[1]];
        float *voxels = model->volume + line * size[0];
        memset(voxels, 0, (size_t)span.first * sizeof *voxels);
        memset(voxels + span.end, 0, (size_t)(size[0] - span.end) * sizeof *voxels);
    }
    return status;
}

void tl_close_model(tl_fit_model *model)
{
    tl_projector_free(model->projector);
    tl_scan_free(model->scan);
    void *arrays[] = {model->volume,    model->gradient, model->smoothed,   model->support,
                      model->direction, model->residual, model->frames,     model->grams,
                      model->products,  model->energies, model->part.shifts};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
    for (int mode = 0; mode < TL_MODES; mode++) free(model->derivatives[mode]);
    *model = (tl_fit_model){0};
}

static tl_status project_trial(tl_fit_model *model, const tl_trial *trial, float *into, tl_error *error)
{
    const tl_array volume = tl_model_volume(model, model->volume), frames = tl_model_frames(model, into);
    TL_TRY(make_projector(model, trial, error));
    return tl_project(model->projector, &volume, &frames, NULL, error);
}

static void spin_slice(void *argument, int64_t z, int worker)
{
    const tl_fit_model *model = argument;
    const int64_t first = z * model->grid.size[0] * model->grid.size[1];
    (void)worker;
    tl_spin_derivative(&model->grid, model->volume + first, model->gradient + first);
}

/* Two projections would also differ by the projector's own error, which changes with the angle. A round
 * object shows nothing else, and the range would follow it. */
static tl_status project_spin(tl_fit_model *model, tl_error *error)
{
    const tl_array spin = tl_model_volume(model, model->gradient),
                   frames = tl_model_frames(model, model->derivatives[TL_MODE_RANGE]);
    tl_pool_run(model->context->pool, model->grid.size[2], spin_slice, model);
    return tl_project(model->projector, &spin, &frames, NULL, error);
}

typedef struct linearising {
    const tl_trial *trial;
    double steps[TL_MODES];
} linearising;

/* On entry the residual holds the volume's projections, and the later derivatives hold them after their
 * steps. That by the range holds those of the spin. */
static void linearise_view(tl_fit_model *model, int64_t view, const void *argument)
{
    const linearising *by = argument;
    const int64_t count = model->pixels, first = view * count;
    const tl_scan_options scan = tl_shifted_options(&model->scan->options, view);
    const double sizes[] = {model->level->layouts[0].size, model->level->layouts[1].size};
    const float *measured = (const float *)model->level->integrals.data + first;
    float *projected = model->residual + first, *plain = model->frames + first;
    memset(model->grams[view], 0, sizeof *model->grams);
    for (int mode = 0; mode < TL_MODES; mode++) {
        if (!model->has[mode]) continue;
        float *derivative = model->derivatives[mode] + first;
        if (mode < TL_SHIFT_NUMBERS) {
            tl_frame_derivative(&scan, sizes, mode, projected, plain);
        } else if (mode == TL_MODE_RANGE) {
            const float radians = (float)tl_radians(tl_degrees_per_stretch(by->trial, view));
            for (int64_t i = 0; i < count; i++) plain[i] = derivative[i] * radians;
        } else {
            const float per_unit = (float)(1 / by->steps[mode]);
            for (int64_t i = 0; i < count; i++) plain[i] = (derivative[i] - projected[i]) * per_unit;
        }
        tl_apply_ramp(&model->ramp, plain, derivative);
        for (int other = 0; other <= mode; other++)
            if (model->has[other])
                model->grams[view][mode][other] = model->grams[view][other][mode] =
                    tl_frame_dot(plain, model->derivatives[other] + first, count);
    }
    for (int64_t i = 0; i < count; i++) plain[i] = measured[i] - projected[i];
    for (int mode = 0; mode < TL_MODES; mode++)
        model->products[view][mode] =
            model->has[mode] ? tl_frame_dot(plain, model->derivatives[mode] + first, count) : 0;
    model->energies[view] = tl_apply_ramp(&model->ramp, plain, projected);
}

tl_status tl_linearise(tl_fit_model *model, const tl_trial *trial, const tl_freedom *freedom, tl_error *error)
{
    const double step_pixels = 0.1, longest_steps[TL_MODES] = {
                                        [TL_MODE_SLANT] = 1, [TL_MODE_TILT] = 1, [TL_MODE_DISTANCE] = 0.05};
    linearising by = {.trial = trial};
    for (int mode = 0; mode < TL_MODES; mode++) {
        model->has[mode] = freedom && (tl_frees_mode(freedom, mode) || mode == TL_MODE_COLUMN);
        if (model->has[mode])
            TL_TRY(allocate_floats(&model->derivatives[mode], model->views * model->pixels, error));
        if (!model->has[mode] || longest_steps[mode] == 0) continue;
        tl_trial stepped = *trial;
        by.steps[mode] = fmin(step_pixels / tl_leverage(model, mode), longest_steps[mode]);
        stepped.changes.common[mode] += by.steps[mode];
        TL_TRY(project_trial(model, &stepped, model->derivatives[mode], error));
    }
    TL_TRY(project_trial(model, trial, model->residual, error));
    if (model->has[TL_MODE_RANGE]) TL_TRY(project_spin(model, error));
    tl_for_each_view(model, linearise_view, &by);
    model->misfit = tl_total_energy(model);
    return TL_OK;
}
