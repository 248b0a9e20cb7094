#include "support/balls.h"

#include "geometry/grid.h"
#include "ops/fbp/fbp.h"
#include "ops/fbp/window.h"

#include <stdlib.h>

tl_ellipsoid ball_at(double x, double y, double z, double radius)
{
    return (tl_ellipsoid){BALL_VALUE, {x, y, z}, {radius, radius, radius}, 0};
}

tl_scan_options parallel_beam(int64_t views, int64_t rows, int64_t columns)
{
    tl_scan_options options = tl_scan_defaults();
    options.views = views;
    options.rows = rows;
    options.columns = columns;
    return options;
}

tl_scan_options cone_beam(int64_t views, int64_t rows, int64_t columns)
{
    tl_scan_options options = parallel_beam(views, rows, columns);
    options.beam = TL_BEAM_CONE;
    options.source_to_axis = 300;
    options.source_to_detector = 450;
    options.pixel[0] = options.pixel[1] = 1.5;
    return options;
}

tl_array new_volume(const tl_grid *grid)
{
    return tl_host_array(new_floats(tl_element_count(grid->size)), TL_FLOAT32, grid->size[2], grid->size[1],
                         grid->size[0]);
}

tl_array project_ball(const tl_scan *scan, tl_ellipsoid ball)
{
    const int64_t shape[] = {scan->options.views, scan->options.rows, scan->options.columns};
    tl_array projections =
        tl_contiguous_array(new_floats(tl_element_count(shape)), TL_FLOAT32, TL_HOST, shape);
    ASSERT_OK(tl_phantom_project(reference, &ball, 1, scan, &projections, &test_error));
    return projections;
}

tl_array reconstruct_on_device(const tl_scan *scan, const tl_grid *grid, const tl_array *projections,
                               const tl_reconstruct_options *options, tl_report *report)
{
    tl_array volume = new_volume(grid);
    ASSERT_OK(tl_reconstruct(device, scan, grid, projections, &volume, options, report, &test_error));
    return volume;
}

void reconstruct_window(const tl_scan *scan, const tl_grid *grid, const tl_array *projections,
                        const tl_array *volume)
{
    tl_scan_window window;
    ASSERT_OK(tl_fbp_window(scan, grid, &window, &test_error));
    tl_array part = tl_array_slice(projections, 0, window.first_view, window.views);
    part = tl_array_slice(&part, 1, window.first_row, window.rows);
    tl_fbp_input input = {.scan = scan,
                          .grid = grid,
                          .projections = tl_contiguous_array(new_floats(tl_element_count(part.shape)),
                                                             TL_FLOAT32, TL_HOST, part.shape),
                          .volume = *volume,
                          .options = tl_reconstruct_defaults(),
                          .first_view = window.first_view,
                          .first_row = window.first_row};
    input.options.values = TL_VALUES_LINE_INTEGRALS;
    tl_array_copy(NULL, &input.projections, &part);
    tl_report report = tl_report_defaults();
    ASSERT_OK(tl_fbp(device, &input, &report, &test_error));
    free(input.projections.data);
}

typedef struct moments {
    double voxels, sum, offset[3]; /* the offset from the ball's centre is in voxels, weighted by value */
} moments;

static moments moments_within(const tl_array *volume, const tl_grid *grid, tl_ellipsoid ball, double radius)
{
    moments found = {0};
    const float *value = volume->data;
    for (int64_t i = 0; i < tl_element_count(grid->size); i++) {
        const int64_t index[] = {i % grid->size[0], i / grid->size[0] % grid->size[1],
                                 i / grid->size[0] / grid->size[1]};
        double offset[3], squared = 0;
        for (int axis = 0; axis < 3; axis++) {
            offset[axis] = tl_grid_position(grid, axis, (double)index[axis]) - ball.centre[axis];
            squared += offset[axis] * offset[axis];
        }
        assert_true(isfinite(value[i]));
        if (squared > radius * radius) continue;
        found.voxels++;
        found.sum += value[i];
        for (int axis = 0; axis < 3; axis++)
            found.offset[axis] += value[i] * offset[axis] / grid->voxel[axis];
    }
    return found;
}

double inner_mean(const tl_array *volume, const tl_grid *grid, tl_ellipsoid ball)
{
    moments inner = moments_within(volume, grid, ball, ball.radii[0] / 2);
    return inner.sum / inner.voxels;
}

void assert_ball_is_right(const tl_array *volume, const tl_grid *grid, tl_ellipsoid ball, double tolerance)
{
    ASSERT_NEAR(inner_mean(volume, grid, ball) / ball.value, 1, tolerance);
    moments whole = moments_within(volume, grid, ball, 1.2 * ball.radii[0]);
    for (int axis = 0; axis < 3; axis++) ASSERT_NEAR(whole.offset[axis] / whole.sum, 0, 0.05);
}

tl_weighting check_ball(tl_scan *scan, tl_grid grid, tl_ellipsoid ball, double tolerance)
{
    tl_report report = tl_report_defaults();
    tl_array projections = project_ball(scan, ball),
             volume = reconstruct_on_device(scan, &grid, &projections, NULL, &report);
    assert_ball_is_right(&volume, &grid, ball, tolerance);
    free(projections.data);
    free(volume.data);
    tl_scan_free(scan);
    return report.weighting;
}

double volume_error(const tl_array *volume, const tl_array *expected)
{
    return relative_error(volume->data, expected->data, tl_element_count(expected->shape));
}
