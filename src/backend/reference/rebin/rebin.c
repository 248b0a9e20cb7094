#include "backend/rebinning.h"

static double cubic(double distance)
{
    double d = fabs(distance);
    if (d < 1) return 1 - 2.5 * d * d + 1.5 * d * d * d;
    return d < 2 ? 2 - 4 * d + 2.5 * d * d - 0.5 * d * d * d : 0;
}

static double on_track(const float terms[3], double up, int64_t count)
{
    return fmin(fmax(terms[0] + terms[1] * up + terms[2] * up * up, 0), (double)(count - 1));
}

static double interpolated(const tl_rebinning *job, int64_t frame, double x, double y)
{
    double sum = 0;
    for (int64_t row = (int64_t)y - 1; row <= (int64_t)y + 2; row++)
        for (int64_t column = (int64_t)x - 1; column <= (int64_t)x + 2; column++)
            sum += job->frames[(frame * job->frame_rows + tl_clamp(row, 0, job->frame_rows - 1)) *
                                   job->frame_columns +
                               tl_clamp(column, 0, job->frame_columns - 1)] *
                   cubic((double)row - y) * cubic((double)column - x);
    return sum;
}

static double value_at(const tl_rebinning *job, int64_t frame, int64_t pixel)
{
    const tl_place place = job->places[pixel];
    double x = place.column + (double)place.right, y = place.row + (double)place.down;
    if (job->tracks) {
        const tl_track *track = &job->tracks[frame * job->columns + pixel % job->columns];
        const int64_t row = pixel / job->columns;
        x = on_track(track->column, (double)row - (double)(job->rows - 1) / 2, job->frame_columns);
        y = on_track(track->row, (double)row - (double)(job->rows - 1) / 2, job->frame_rows);
    }
    return place.gain * interpolated(job, frame, x, y);
}

static tl_status rebin(tl_context *context, const tl_rebinning *job, tl_error *error)
{
    (void)context;
    (void)error;
    int64_t pixels = job->rows * job->columns;
    for (int64_t view = 0; view < job->count; view++)
        for (int64_t pixel = 0; pixel < pixels; pixel++) {
            tl_moment when = job->moments ? job->moments[view * job->columns + pixel % job->columns]
                                          : (tl_moment){(int32_t)view, 0};
            double value = value_at(job, when.frame, pixel);
            if (when.later > 0) value += when.later * (value_at(job, when.frame + 1, pixel) - value);
            job->views[view * pixels + pixel] = (float)value;
        }
    return TL_OK;
}

static tl_status warp(tl_context *context, const tl_warping *job, tl_error *error)
{
    (void)context, (void)error;
    float *value = job->pixels.views;
    for (int64_t view = 0; view < job->pixels.count; view++)
        for (int64_t row = 0; row < job->pixels.rows; row++)
            for (int64_t column = 0; column < job->pixels.columns; column++) {
                const tl_pixel at = tl_warped(&job->warps[job->same ? 0 : view], (double)column,
                                              (double)(job->first_row + row));
                *value++ = (float)interpolated(
                    &job->pixels, view, fmin(fmax(at.column, 0), (double)(job->pixels.frame_columns - 1)),
                    fmin(fmax(at.row - (double)job->first_frame_row, 0),
                         (double)(job->pixels.frame_rows - 1)));
            }
    return TL_OK;
}

static double combined(const tl_combining *job, const float *frame, int64_t row, int64_t column)
{
    const tl_sparse *rows = &job->rows, *columns = &job->columns;
    double sum = 0;
    for (int32_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
        for (int32_t j = columns->starts[column]; j < columns->starts[column + 1]; j++)
            sum += (double)rows->entries[i].weight * columns->entries[j].weight *
                   frame[rows->entries[i].input * columns->inputs + columns->entries[j].input];
    return sum;
}

static tl_status combine(tl_context *context, const tl_combining *job, tl_error *error)
{
    (void)context, (void)error;
    float *value = job->to;
    for (int64_t frame = 0; frame < job->frames; frame++)
        for (int64_t row = 0; row < job->rows.outputs; row++)
            for (int64_t column = 0; column < job->columns.outputs; column++, value++)
                *value = (float)((job->add ? *value : 0) +
                                 combined(job, job->from + frame * job->rows.inputs * job->columns.inputs,
                                          row, column));
    return TL_OK;
}

static double bilinear(const tl_helix_backprojection *job, int64_t slot, double column, double row)
{
    double sum = 0;
    int64_t left = (int64_t)floor(column), top = (int64_t)floor(row);
    for (int64_t r = top; r <= top + 1; r++)
        for (int64_t c = tl_max(left, 0); c <= tl_min(left + 1, job->columns - 1); c++)
            sum += job->filtered[(slot * job->rows + tl_clamp(r, 0, job->rows - 1)) * job->pitch + c] *
                   (1 - fabs(row - (double)r)) * (1 - fabs(column - (double)c));
    return sum;
}

static double mean_of_rotations(const tl_helix_backprojection *job, int64_t angle, double x, double y,
                                double z)
{
    double radians = job->first_radians + (double)angle * job->step_radians, rows = (double)job->rows;
    double across = x * cos(radians) + y * sin(radians), along = y * cos(radians) - x * sin(radians);
    double sum = 0, weights = 0;
    for (int64_t rotation = 0; rotation < job->rotations; rotation++) {
        tl_helix_view view = job->views[angle * job->rotations + rotation];
        double p = view.side * across, t = view.side * along, fan = asin(job->curvature * p);
        double row_height = job->pixel[1] * (cos(fan) + job->curvature * t) * (job->flat ? cos(fan) : 1);
        double row = job->level_row + (z - view.height - job->lift * fan) / row_height;
        double rise = fmin(fmin(row + 0.5, rows - 0.5 - row) / (job->taper * rows), 1);
        if (view.end_weight == 0 || rise <= 0) continue;
        double weight = view.end_weight * rise * rise * (3 - 2 * rise);
        sum += weight * bilinear(job, view.slot, job->axis_column + p / job->pixel[0], row);
        weights += weight;
    }
    return sum / fmax(weights, TL_HELIX_LEAST_WEIGHT);
}

static void fill_line(void *argument, int64_t line, int worker)
{
    (void)worker;
    const tl_helix_backprojection *job = argument;
    int64_t y = line % job->size[1], z = job->skipped + line / job->size[1];
    float *voxels = job->volume + line * job->size[0];
    for (int64_t x = 0; x < job->size[0]; x++) {
        double sum = job->add ? voxels[x] : 0;
        double at[] = {job->corner[0] + (double)x * job->voxel[0], job->corner[1] + (double)y * job->voxel[1],
                       (double)z * job->voxel[2]};
        for (int axis = 0; axis < 3 && job->oblique; axis++) {
            const double *row = job->placement.rows[axis];
            at[axis] = row[0] * (double)x + row[1] * (double)y + row[2] * (double)z + row[3];
        }
        for (int64_t angle = 0; angle < job->angles; angle++)
            sum += mean_of_rotations(job, angle, at[0], at[1], at[2]);
        voxels[x] = (float)sum;
    }
}

static tl_status backproject(tl_context *context, const tl_helix_backprojection *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, job->size[1] * (job->size[2] - job->skipped), fill_line, (void *)job);
    return TL_OK;
}

const tl_rebin_table tl_reference_rebin = {rebin, warp, combine, NULL, NULL, backproject};
