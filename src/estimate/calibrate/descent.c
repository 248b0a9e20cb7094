#include "estimate/calibrate/descent.h"

/* Replaces the frames by their ramp, and notes their energy and their products with the derivatives. */
static void measure_frames(tl_fit_model *model, int64_t view, const void *freedom)
{
    const int64_t first = view * model->pixels;
    float *frame = model->frames + first;
    for (int mode = 0; mode < TL_MODES; mode++)
        model->products[view][mode] =
            tl_frees_mode(freedom, mode)
                ? tl_frame_dot(frame, model->derivatives[mode] + first, model->pixels)
                : 0;
    model->energies[view] = tl_apply_ramp(&model->ramp, frame, frame);
}

typedef struct update {
    double frames, change; /* the factor on each */
    const tl_changes *changes;
} update;

static void add_scaled(float *restrict to, double factor, const float *restrict from, int64_t count)
{
    const float times = (float)factor;
    for (int64_t i = 0; i < count && times != 0; i++) to[i] += times * from[i];
}

static void update_residual(tl_fit_model *model, int64_t view, const void *argument)
{
    const update *by = argument;
    const int64_t first = view * model->pixels;
    add_scaled(model->residual + first, by->frames, model->frames + first, model->pixels);
    for (int mode = 0; mode < TL_MODES; mode++)
        if (model->has[mode])
            add_scaled(model->residual + first, by->change * tl_change_of_view(by->changes, view, mode),
                       model->derivatives[mode] + first, model->pixels);
}

/* Sets the model's `part` to the step that matches its products, and returns the energy that this explains.
 */
static double match_products(tl_fit_model *model, const tl_normal *normal, const tl_changes *from)
{
    tl_normal_solve(normal, (const tl_products *)model->products, from, &model->part);
    double explained = 0;
    for (int64_t view = 0; view < model->views; view++)
        for (int mode = 0; mode < TL_MODES; mode++)
            explained += tl_change_of_view(&model->part, view, mode) * model->products[view][mode];
    return explained;
}

/* The preconditioner: a blur by 1, 2, 1 along each axis, within the support. The finest detail that a grid
 * can hold is aliased by the projector, and once it has grown, the steps of the geometry no longer settle. */
static void smooth_slice(void *argument, int64_t z, int worker)
{
    const tl_fit_model *model = argument;
    const int64_t *size = model->grid.size;
    (void)worker;
    for (int64_t y = 0; y < size[1]; y++) {
        float *line = model->smoothed + (z * size[1] + y) * size[0];
        memset(line, 0, (size_t)size[0] * sizeof *line);
        for (int64_t near_z = tl_max(z - 1, 0); near_z < tl_min(z + 2, size[2]); near_z++)
            for (int64_t near_y = tl_max(y - 1, 0); near_y < tl_min(y + 2, size[1]); near_y++) {
                const tl_span span = model->support[near_y];
                add_scaled(line + span.first, (1 + (near_z == z)) * (1 + (near_y == y)),
                           model->gradient + (near_z * size[1] + near_y) * size[0] + span.first,
                           span.end - span.first);
            }
        const tl_span span = model->support[y];
        float before = 0;
        for (int64_t x = 0; x < size[0]; x++) {
            const float own = line[x], after = x + 1 < size[0] ? line[x + 1] : 0;
            line[x] = x >= span.first && x < span.end ? before + 2 * own + after : 0;
            before = own;
        }
    }
}

/* With a NULL `step` the volume stays too. `energy` is the residual's. */
static tl_status iterate(tl_fit_model *model, const tl_descent *descent, const tl_changes *from,
                         tl_changes *step, double *energy, tl_error *error)
{
    const double least_share = 1e-7; /* of the energy at the start, below which floats tell nothing */
    const double least = least_share * *energy;
    const tl_array residual = tl_model_frames(model, model->residual),
                   frames = tl_model_frames(model, model->frames),
                   gradient = tl_model_volume(model, model->gradient),
                   direction = tl_model_volume(model, model->direction);
    tl_normal normal;
    tl_normal_init(&normal, (const tl_gram *)model->grams, model->views, &descent->freedom, &descent->prior);
    *energy -= match_products(model, &normal, from);
    tl_for_each_view(model, update_residual, &(update){0, -1, &model->part});
    if (step) tl_add_changes(step, 1, &model->part, model->views);
    memset(model->direction, 0, (size_t)model->voxels * sizeof *model->direction);
    double older = INFINITY;
    for (int i = 0; i<descent->iterations && * energy> least; i++) {
        TL_TRY(tl_backproject(model->projector, &residual, &gradient, NULL, error));
        tl_pool_run(model->context->pool, model->grid.size[2], smooth_slice, model);
        const double newer = tl_frame_dot(model->gradient, model->smoothed, model->voxels);
        const float kept = (float)(newer / older);
        for (int64_t at = 0; at < model->voxels; at++)
            model->direction[at] = model->smoothed[at] + kept * model->direction[at];
        older = newer;
        TL_TRY(tl_project(model->projector, &direction, &frames, NULL, error));
        tl_for_each_view(model, measure_frames, &descent->freedom);
        const double curvature = tl_total_energy(model) - match_products(model, &normal, NULL);
        if (!(curvature > 0)) break;
        const double length = newer / curvature;
        tl_for_each_view(model, update_residual, &(update){-length, length, &model->part});
        *energy -= length * newer;
        if (!step) continue;
        add_scaled(model->volume, length, model->direction, model->voxels);
        tl_add_changes(step, -length, &model->part, model->views);
    }
    *energy = fmax(*energy, least);
    return TL_OK;
}

tl_status tl_descend_model(tl_fit_model *model, const tl_descent *descent, const tl_changes *from,
                           tl_changes *step, tl_error *error)
{
    tl_clear_changes(step, model->views);
    return iterate(model, descent, from, step, &model->misfit, error);
}

/* Fills in a view's products with what the change does to it, and returns that frame's energy. */
static double weigh_change(const tl_fit_model *model, const tl_changes *change, int64_t view,
                           tl_products products)
{
    double energy = 0;
    for (int mode = 0; mode < TL_MODES; mode++) {
        products[mode] = 0;
        for (int other = 0; other < TL_MODES; other++)
            products[mode] += model->grams[view][mode][other] * tl_change_of_view(change, view, other);
        energy += products[mode] * tl_change_of_view(change, view, mode);
    }
    return energy;
}

double tl_change_energy(const tl_fit_model *model, const tl_changes *change)
{
    double energy = 0;
    for (int64_t view = 0; view < model->views; view++)
        energy += weigh_change(model, change, view, (tl_products){0});
    return energy;
}

tl_status tl_distinct_share(tl_fit_model *model, const tl_descent *descent, const tl_changes *change,
                            double *share, tl_error *error)
{
    double whole = 0;
    for (int64_t view = 0; view < model->views; view++)
        whole += weigh_change(model, change, view, model->products[view]);
    *share = 0;
    if (!(whole > 0)) return TL_OK;
    memset(model->residual, 0, (size_t)(model->views * model->pixels) * sizeof *model->residual);
    tl_for_each_view(model, update_residual, &(update){0, 1, change});
    double left = whole;
    TL_TRY(iterate(model, descent, NULL, NULL, &left, error));
    *share = left / whole;
    return TL_OK;
}
