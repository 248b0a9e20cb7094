/* Back projection of a helix's parallel fans, held as [column][row]. Lanes run along z: a voxel column
 * lies between two columns, at evenly spaced rows. */
#pragma once

#include "backend/cpu/cpu.h"
#include "backend/cpu/simd/vector.h"

enum { HELIX_VECTORS = TL_HELIX_SLICES / LANES };

/* Where a line of voxel columns lands in the views of one angle that look to one side. */
typedef struct helix_side {
    VECTOR_ALIGNED int32_t left[TL_HELIX_BRICK], right[TL_HELIX_BRICK]; /* columns */
    VECTOR_ALIGNED float left_weight[TL_HELIX_BRICK], right_weight[TL_HELIX_BRICK];
    VECTOR_ALIGNED float rows_per_mm[TL_HELIX_BRICK], slices_per_row[TL_HELIX_BRICK];
    VECTOR_ALIGNED float lift[TL_HELIX_BRICK];
} helix_side;

/* Halving the angle twice leaves a tangent of at most 0.42, where the series of atan soon converges. */
KERNEL_INLINE floats angle_of(floats sine, floats cosine)
{
    floats half = sine / (1 + cosine), quarter = half / (1 + square_root(1 + half * half));
    floats square = quarter * quarter, series = splat(0);
    for (int term = 15; term >= 1; term -= 2) series = 4.F / (float)term - square * series;
    return quarter * series;
}

KERNEL_INLINE void place_helix_line(const tl_helix_backprojection *job, double cosine, double sine, double x,
                                    double y, helix_side sides[2])
{
    double across = x * cosine + y * sine, along = y * cosine - x * sine;
    double across_step = job->voxel[0] * cosine, along_step = -job->voxel[0] * sine;
    int32_t last = (int32_t)job->columns - 1;
    for (int i = 0; i < TL_HELIX_BRICK; i += LANES) {
        floats steps = lane_numbers() + (float)i;
        floats fan_sine = (float)(across * job->curvature) + steps * (float)(across_step * job->curvature);
        /* Lanes beyond the volume may be beyond the source too. */
        floats fan_cosine = square_root(larger(1 - fan_sine * fan_sine, splat(0)));
        floats lift = angle_of(fan_sine, fan_cosine) * (float)job->lift;
        floats ahead = (float)(along * job->curvature) + steps * (float)(along_step * job->curvature);
        floats pixel_height = (job->flat ? fan_cosine : splat(1)) * (float)job->pixel[1];
        for (int back = 0; back < 2; back++) {
            helix_side *side = &sides[back];
            float sign = back ? -1.F : 1.F;
            floats row_height = pixel_height * (fan_cosine + sign * ahead);
            store(side->rows_per_mm + i, 1 / row_height);
            store(side->slices_per_row + i, row_height * (float)(1 / job->voxel[2]));
            store(side->lift + i, sign * lift);

            /* Columns count from the line's first, so that floats lose nothing on a wide detector. */
            double first = job->axis_column + sign * across / job->pixel[0], whole = floor(first);
            floats column = (float)(first - whole) + steps * (float)(sign * across_step / job->pixel[0]);
            column = smaller(larger(column, splat(-1e9F)), splat(1e9F));
            ints left = truncated(column);
            left += to_floats(left) > column;
            floats share = column - to_floats(left);
            left += (int32_t)whole;
            store_ints(side->left + i, clamp_ints(left, last));
            store_ints(side->right + i, clamp_ints(left + 1, last));
            store(side->left_weight + i, choose((left >= 0) & (left <= last), 1 - share, splat(0)));
            store(side->right_weight + i, choose((left >= -1) & (left < last), share, splat(0)));
        }
    }
}

typedef struct helix_voxel_column {
    const float *left, *right;
    float left_weight, right_weight;
    float first_row, slope;
} helix_voxel_column;

/* Rows rise with the lanes. */
KERNEL_INLINE floats helix_values(const helix_voxel_column *at, floats rows, int32_t last_row)
{
    rows = smaller(larger(rows, splat(0)), splat((float)last_row));
    ints top = truncated(rows), bottom = clamp_ints(top + 1, last_row);
    floats upper = {0}, lower = {0}, share = rows - to_floats(top);
#ifdef HAS_PERMUTE
    if (at->slope <= 2 - 0.5F / LANES) {
        const float *left = at->left + top[0], *right = at->right + top[0];
        floats low = load(left) * at->left_weight + load(right) * at->right_weight;
        floats high = load(left + LANES) * at->left_weight + load(right + LANES) * at->right_weight;
        upper = permute_two(low, high, top - top[0]);
        return upper + share * (permute_two(low, high, bottom - top[0]) - upper);
    }
#endif
    for (int lane = 0; lane < LANES; lane++) {
        upper[lane] = at->left[top[lane]] * at->left_weight + at->right[top[lane]] * at->right_weight;
        lower[lane] = at->left[bottom[lane]] * at->left_weight + at->right[bottom[lane]] * at->right_weight;
    }
    return upper + share * (lower - upper);
}

/* A line of voxel columns' sums over the views of one angle. */
typedef struct helix_means {
    floats values[TL_HELIX_BRICK][HELIX_VECTORS], weights[TL_HELIX_BRICK][HELIX_VECTORS];
} helix_means;

KERNEL_INLINE void add_helix_view(const tl_helix_backprojection *job, tl_helix_view view,
                                  const helix_side *side, int64_t voxel_columns, helix_means *restrict means)
{
    const int64_t rows = job->rows;
    const float half = (float)rows / 2, per_row = 1 / (job->taper * (float)rows),
                slices = (float)job->size[2], voxel = (float)job->voxel[2];
    VECTOR_ALIGNED float first_rows[TL_HELIX_BRICK];
    VECTOR_ALIGNED int32_t firsts[TL_HELIX_BRICK], ends[TL_HELIX_BRICK];
    for (int i = 0; i < TL_HELIX_BRICK; i += LANES) {
        floats row =
            (float)job->level_row - (view.height + load(side->lift + i)) * load(side->rows_per_mm + i);
        floats low = (-0.5F - row) * load(side->slices_per_row + i) + 1,
               high = low + 2 * half * load(side->slices_per_row + i);
        ints first = truncated(smaller(larger(low, splat(0)), splat(slices))),
             end = truncated(smaller(larger(high, splat(0)), splat(slices)));
        store(first_rows + i, row);
        store_ints(firsts + i, first / LANES);
        store_ints(ends + i, ((end + (LANES - 1)) / LANES) & (end > first));
    }
    const float *pixels = job->filtered + view.slot * rows * job->pitch;
    for (int64_t i = 0; i < voxel_columns; i++) {
        helix_voxel_column at = {pixels + side->left[i] * rows,
                                 pixels + side->right[i] * rows,
                                 side->left_weight[i],
                                 side->right_weight[i],
                                 first_rows[i],
                                 side->rows_per_mm[i] * voxel};
        for (int32_t k = firsts[i]; k < ends[i]; k++) {
            floats row = at.first_row + (lane_numbers() + (float)(k * LANES)) * at.slope;
            floats rise = (half - magnitude(row - (half - 0.5F))) * per_row;
            rise = smaller(larger(rise, splat(0)), splat(1));
            floats weight = rise * rise * (3 * view.end_weight - 2 * view.end_weight * rise);
            means->values[i][k] += weight * helix_values(&at, row, (int32_t)rows - 1);
            means->weights[i][k] += weight;
        }
    }
}

/* One angle's mean for voxels that lie anyhow, so that each lane reads its own four pixels. `at` is in the
 * helix's frame, and no view that is further than `reach` from the lanes' heights sees them. */
KERNEL_INLINE floats oblique_mean(const tl_helix_backprojection *job, const tl_helix_view *views,
                                  float cosine, float sine, const floats at[3], float reach)
{
    const int32_t last_column = (int32_t)job->columns - 1, last_row = (int32_t)job->rows - 1;
    const float half = (float)job->rows / 2, curvature = (float)job->curvature;
    const floats across = at[0] * cosine + at[1] * sine, ahead = (at[1] * cosine - at[0] * sine) * curvature;
    const floats fan_sine = across * curvature, fan_cosine = square_root(1 - fan_sine * fan_sine),
                 lift = angle_of(fan_sine, fan_cosine) * (float)job->lift,
                 pixel_height = (job->flat ? fan_cosine : splat(1)) * (float)job->pixel[1];
    const float middle = (at[2][0] + at[2][LANES - 1]) / 2;
    floats values = {0}, weights = {0};
    for (const tl_helix_view *view = views; view < views + job->rotations; view++) {
        if (view->end_weight == 0 || fabsf(view->height - middle) > reach) continue;
        floats row = (float)job->level_row + (at[2] - view->height - view->side * lift) /
                                                 (pixel_height * (fan_cosine + view->side * ahead));
        floats rise = (half - magnitude(row - (half - 0.5F))) * (1 / (job->taper * (float)job->rows));
        rise = smaller(larger(rise, splat(0)), splat(1));
        const floats weight = rise * rise * (3 - 2 * rise) * view->end_weight;
        floats column = (float)(job->axis_column + 1) + across * (view->side / (float)job->pixel[0]);
        column = smaller(larger(column, splat(0)), splat((float)last_column + 2));
        row = smaller(larger(row, splat(0)), splat((float)last_row));
        const ints right = truncated(column), top = truncated(row), bottom = clamp_ints(top + 1, last_row),
                   lefts = clamp_ints(right - 1, last_column), rights = clamp_ints(right, last_column);
        const float *pixels = job->filtered + view->slot * job->rows * job->pitch;
        floats corners[4] = {0};
        for (int lane = 0; lane < LANES; lane++) {
            if (!(weight[lane] > 0)) continue;
            const float *one = pixels + lefts[lane] * job->rows, *other = pixels + rights[lane] * job->rows;
            corners[0][lane] = one[top[lane]];
            corners[1][lane] = one[bottom[lane]];
            corners[2][lane] = other[top[lane]];
            corners[3][lane] = other[bottom[lane]];
        }
        const floats share = column - to_floats(right), down = row - to_floats(top);
        values += weight * (choose((right >= 1) & (right <= last_column + 1), 1 - share, splat(0)) *
                                (corners[0] + down * (corners[1] - corners[0])) +
                            choose(right <= last_column, share, splat(0)) *
                                (corners[2] + down * (corners[3] - corners[2])));
        weights += weight;
    }
    return values / larger(weights, splat(TL_HELIX_LEAST_WEIGHT));
}

static void backproject_oblique_helix(const tl_helix_backprojection *job, int64_t left, int64_t top)
{
    float cosines[TL_HELIX_ANGLES], sines[TL_HELIX_ANGLES];
    for (int64_t angle = 0; angle < job->angles; angle++) {
        cosines[angle] = (float)cos(job->first_radians + (double)angle * job->step_radians);
        sines[angle] = (float)sin(job->first_radians + (double)angle * job->step_radians);
    }
    const double rows = fmax(job->level_row + 0.5, (double)job->rows - 0.5 - job->level_row);
    const float reach = (float)(2 * rows * job->pixel[1] + fabs(job->lift) * TL_PI / 2 +
                                fabs(job->placement.rows[2][0]) * LANES / 2);
    const int64_t end = tl_min(left + TL_HELIX_BRICK, job->size[0]);
    for (int64_t z = job->skipped; z < job->size[2]; z++)
        for (int64_t y = top; y < tl_min(top + TL_HELIX_BRICK, job->size[1]); y++)
            for (int64_t x = left; x < end; x += LANES) {
                /* Lanes beyond the volume repeat its last voxel, to stay clear of the source. */
                const floats steps = smaller(lane_numbers(), splat((float)(end - 1 - x)));
                floats at[3], sum = {0};
                for (int axis = 0; axis < 3; axis++) {
                    const double *row = job->placement.rows[axis];
                    at[axis] =
                        (float)tl_linear_form(row, (double)x, (double)y, (double)z) + steps * (float)row[0];
                }
                for (int64_t angle = 0; angle < job->angles; angle++)
                    sum += oblique_mean(job, job->views + angle * job->rotations, cosines[angle],
                                        sines[angle], at, reach);
                float *voxels = job->volume + ((z - job->skipped) * job->size[1] + y) * job->size[0] + x;
                for (int64_t lane = 0; lane < tl_min(LANES, end - x); lane++)
                    voxels[lane] = (job->add ? voxels[lane] : 0) + sum[lane];
            }
}

static void backproject_helix(void *argument, int64_t brick, int worker)
{
    (void)worker;
    const tl_helix_backprojection *job = argument;
    int64_t across = tl_ceil_div(job->size[0], TL_HELIX_BRICK), vectors = tl_ceil_div(job->size[2], LANES);
    int64_t x = brick % across * TL_HELIX_BRICK, voxel_columns = tl_min(TL_HELIX_BRICK, job->size[0] - x);
    int64_t y = brick / across * TL_HELIX_BRICK, lines = tl_min(TL_HELIX_BRICK, job->size[1] - y);
    if (job->oblique) {
        backproject_oblique_helix(job, x, y);
        return;
    }
    floats sums[TL_HELIX_BRICK][TL_HELIX_BRICK][HELIX_VECTORS] = {0};
    helix_means means = {0};
    for (int64_t angle = 0; angle < job->angles; angle++) {
        double radians = job->first_radians + (double)angle * job->step_radians;
        double cosine = cos(radians), sine = sin(radians);
        const tl_helix_view *views = job->views + angle * job->rotations;
        for (int64_t line = 0; line < lines; line++) {
            helix_side sides[2];
            place_helix_line(job, cosine, sine, job->corner[0] + (double)x * job->voxel[0],
                             job->corner[1] + (double)(y + line) * job->voxel[1], sides);
            for (int64_t rotation = 0; rotation < job->rotations; rotation++)
                if (views[rotation].end_weight > 0)
                    add_helix_view(job, views[rotation], &sides[views[rotation].side < 0], voxel_columns,
                                   &means);
            for (int64_t i = 0; i < voxel_columns; i++)
                for (int64_t k = 0; k < vectors; k++) {
                    sums[line][i][k] +=
                        means.values[i][k] / larger(means.weights[i][k], splat(TL_HELIX_LEAST_WEIGHT));
                    means.values[i][k] = means.weights[i][k] = splat(0);
                }
        }
    }
    for (int64_t z = job->skipped; z < job->size[2]; z++)
        for (int64_t line = 0; line < lines; line++) {
            float *voxels = job->volume + ((z - job->skipped) * job->size[1] + y + line) * job->size[0] + x;
            for (int64_t i = 0; i < voxel_columns; i++)
                voxels[i] = (job->add ? voxels[i] : 0) + sums[line][i][z / LANES][z % LANES];
        }
}
