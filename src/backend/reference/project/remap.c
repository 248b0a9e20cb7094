/* The integral of a line is known at each edge of a cell, and Hermite's cubic joins the edges. Its values and
 * slopes there are sharpened, which takes back much of the blur of boxes for voxels. More would be closer
 * still, but this keeps the gain in power under 4/3, up to which steps from sums of weights are stable. */
#include "backend/reference/reference.h"
#include "backend/remapping.h"

/* For one cell of value 1, which ends at edge 1. */
static double integral(double edge) { return edge >= 1; }
static double slope(double edge) { return (integral(edge + 1) - integral(edge - 1)) / 2; }

static double second_difference(double (*of)(double), double edge, double step)
{
    return of(edge - step) - 2 * of(edge) + of(edge + step);
}

static double share_below(double position)
{
    const double edge = floor(position);
    double sum = 0;
    for (int side = 0; side < 2; side++) {
        const double at = edge + side, distance = position - at, nearness = 1 - fabs(distance);
        const double value = integral(at) - second_difference(integral, at, 2) / 32,
                     rise = slope(at) - second_difference(slope, at, 1) / 4;
        sum += nearness * nearness * ((3 - 2 * nearness) * value + distance * rise);
    }
    return sum;
}

static double weight(tl_line_map map, int64_t box, int64_t cell)
{
    const double from = tl_edge_at(map, (double)box) - (double)cell,
                 to = tl_edge_at(map, (double)box + 1) - (double)cell;
    return to < -2 || from > 3 ? 0 : (share_below(to) - share_below(from)) / (to - from);
}

static void remap_line(void *argument, int64_t index, int worker)
{
    (void)worker;
    const tl_remapping *job = argument;
    const int64_t image = index / job->most_lines, line = index % job->most_lines;
    const tl_line_maps *maps = &job->maps[job->views[image]];
    if (line >= maps->lines) return;
    const tl_line_map map = tl_map_of_line(maps, (double)line);
    float *cells = job->cells + image * job->cell_stride + maps->of_cells.first + line * maps->of_cells.line,
          *boxes = job->boxes + image * job->box_stride + maps->of_boxes.first + line * maps->of_boxes.line;
    for (int64_t cell = 0; cell < maps->cells && job->adjoint; cell++) {
        double sum = 0;
        for (int64_t box = 0; box < maps->boxes; box++)
            sum += weight(map, box, cell) * boxes[box * maps->of_boxes.step];
        cells[cell * maps->of_cells.step] = (float)sum;
    }
    for (int64_t box = 0; box < maps->boxes && !job->adjoint; box++) {
        double sum = job->add ? boxes[box * maps->of_boxes.step] : 0;
        for (int64_t cell = 0; cell < maps->cells; cell++)
            sum += weight(map, box, cell) * cells[cell * maps->of_cells.step];
        boxes[box * maps->of_boxes.step] = (float)sum;
    }
}

tl_status tl_reference_remap(tl_context *context, const tl_remapping *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, job->count * job->most_lines, remap_line, (void *)job);
    return TL_OK;
}
