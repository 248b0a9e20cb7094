/* The weight of each voxel in each ray, for each model. */
#include "backend/reference/reference.h"
#include "backend/walk.h"

typedef struct tracer {
    const tl_ray_space *space;
    tl_tap tap;
    void *user;
} tracer;

static void emit(const tracer *to, const int64_t index[3], double weight)
{
    const int64_t *size = to->space->size;
    for (int i = 0; i < 3; i++)
        if (index[i] < 0 || index[i] >= size[i]) return;
    if (weight != 0) to->tap(to->user, (index[2] * size[1] + index[1]) * size[0] + index[0], weight);
}

static void position(const tl_walk *walk, int64_t n, double at[3])
{
    for (int i = 0; i < 3; i++) at[i] = (double)(walk->start[i] + n * walk->step[i]) / TL_FIXED_ONE;
}

/* Shares `weight` between voxels by their overlap with a box. A box one voxel wide interpolates linearly. */
static void emit_box(const tracer *to, const double centre[3], const double width[3], double weight)
{
    int64_t first[3], last[3], index[3];
    for (int i = 0; i < 3; i++) {
        first[i] = (int64_t)fmax(floor(centre[i] - width[i] / 2 + 0.5), 0);
        last[i] = (int64_t)fmin(floor(centre[i] + width[i] / 2 + 0.5), (double)(to->space->size[i] - 1));
    }
    for (index[2] = first[2]; index[2] <= last[2]; index[2]++)
        for (index[1] = first[1]; index[1] <= last[1]; index[1]++)
            for (index[0] = first[0]; index[0] <= last[0]; index[0]++) {
                double share = weight;
                for (int i = 0; i < 3; i++) {
                    double from = (double)index[i] - centre[i];
                    share *= (fmin(from + 0.5, width[i] / 2) - fmax(from - 0.5, -width[i] / 2)) / width[i];
                }
                emit(to, index, share);
            }
}

static void emit_nearest(const tracer *to, const double at[3], double weight)
{
    emit(to,
         (int64_t[]){(int64_t)floor(at[0] + 0.5), (int64_t)floor(at[1] + 0.5), (int64_t)floor(at[2] + 0.5)},
         weight);
}

static void emit_step(const tracer *to, const tl_walk *walk, int64_t n, tl_interpolation interpolation,
                      double weight)
{
    double at[3];
    position(walk, n, at);
    if (interpolation == TL_INTERPOLATION_NEAREST)
        emit_nearest(to, at, weight);
    else
        emit_box(to, at, (double[]){1, 1, 1}, weight);
}

static void trace_steps(const tracer *to, tl_walk walk, tl_interpolation interpolation)
{
    for (int64_t n = walk.first; n < walk.end; n++)
        emit_step(to, &walk, n, interpolation, walk.length * tl_step_share(&walk, n));
}

/* Within one step, a ray passes at most one face across each of the other axes. A voxel owns its lower faces.
 */
static void trace_siddon(const tracer *to, tl_walk walk)
{
    for (int64_t n = walk.first; n < walk.end; n++) {
        double centre[3], from = fmax(-0.5, walk.low - (double)n), end = fmin(0.5, walk.high - (double)n);
        position(&walk, n, centre);
        while (from < end) {
            double until = end, middle[3];
            for (int i = 0; i < 3; i++) {
                double face = (floor(centre[i]) + 0.5 - centre[i]) * TL_FIXED_ONE / (double)walk.step[i];
                if (face > from && face < until) until = face;
            }
            for (int i = 0; i < 3; i++)
                middle[i] = centre[i] + (from + until) / 2 * (double)walk.step[i] / TL_FIXED_ONE;
            emit_nearest(to, middle, walk.length * (until - from));
            from = until;
        }
    }
}

/* In each plane across the view's axis, the footprint runs between the rays of the pixel's left and right
 * edges, and between those of the middles of its top and bottom edges. */
static void trace_distance(const tracer *to, const tl_ray_view *view, double column, double row)
{
    const tl_ray_space *space = to->space;
    const tl_line edges[] = {
        tl_pixel_line(space, view, column - 0.5, row), tl_pixel_line(space, view, column + 0.5, row),
        tl_pixel_line(space, view, column, row - 0.5), tl_pixel_line(space, view, column, row + 0.5)};
    const int axis = view->axis, across[] = {!axis, !axis, 2, 2};
    tl_walk walk = tl_walk_planes(space, tl_pixel_line(space, view, column, row), axis, TL_MAX_LENGTH);
    for (int64_t n = walk.first; n < walk.end; n++) {
        double at[4], centre[3], width[3] = {1, 1, 1};
        for (int i = 0; i < 4; i++)
            at[i] = edges[i].pixel[across[i]] + ((double)n - edges[i].pixel[axis]) /
                                                    edges[i].direction[axis] * edges[i].direction[across[i]];
        centre[axis] = (double)n;
        for (int i = 0; i < 4; i += 2) {
            centre[across[i]] = (at[i] + at[i + 1]) / 2;
            width[across[i]] = fabs(at[i + 1] - at[i]);
        }
        emit_box(to, centre, width, walk.length * tl_step_share(&walk, n));
    }
}

void tl_reference_ray(const tl_projection *problem, int64_t view, int64_t row, int64_t column, tl_tap tap,
                      void *user)
{
    const tl_projector_options *options = &problem->options;
    const tl_ray_space *space = &problem->rays->space;
    const tracer to = {space, tap, user};
    tl_line line = tl_pixel_line(space, &problem->rays->views[view], (double)column, (double)row);
    if (options->model == TL_MODEL_DISTANCE)
        trace_distance(&to, &problem->rays->views[view], (double)column, (double)row);
    else if (options->model == TL_MODEL_SIDDON)
        trace_siddon(&to, tl_walk_planes(space, line, tl_line_axis(line), 1));
    else if (options->model == TL_MODEL_JOSEPH)
        trace_steps(&to, tl_walk_planes(space, line, tl_line_axis(line), 1), TL_INTERPOLATION_LINEAR);
    else
        trace_steps(&to, tl_walk_samples(space, line, options->samples_per_voxel), options->interpolation);
}

typedef struct gathering {
    const float *volume;
    double sum;
} gathering;

static void gather(void *user, int64_t voxel, double weight)
{
    gathering *into = user;
    into->sum += weight * into->volume[voxel];
}

double tl_reference_pixel(const tl_projection *problem, const float *volume, int64_t view, int64_t row,
                          int64_t column)
{
    gathering total = {volume, 0};
    if (!problem->options.maximum) {
        tl_reference_ray(problem, view, row, column, gather, &total);
        return total.sum;
    }
    const tl_ray_space *space = &problem->rays->space;
    tl_line line = tl_pixel_line(space, &problem->rays->views[view], (double)column, (double)row);
    tl_walk walk = tl_walk_samples(space, line, problem->options.samples_per_voxel);
    double largest = 0;
    for (int64_t n = walk.first; n < walk.end; n++) {
        total.sum = 0;
        emit_step(&(tracer){space, gather, &total}, &walk, n, problem->options.interpolation, 1);
        largest = fmax(largest, total.sum);
    }
    return largest;
}
