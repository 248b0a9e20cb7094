#include "estimate/register/camera.h"

#include "core/memory.h"

#include <stdlib.h>

enum { SOURCE, CENTRE, COLUMN_STEP, ROW_STEP };

static tl_vector vector_of(const tl_scan_options *options, int64_t view, int64_t which)
{
    const double *vector = options->vectors + 12 * view + 3 * which;
    return (tl_vector){vector[0], vector[1], vector[2]};
}

static tl_vector pixel_place(const tl_scan_options *options, int64_t view, double column, double row)
{
    const tl_vector in_row =
        tl_moved(vector_of(options, view, CENTRE), column - (double)(options->columns - 1) / 2,
                 vector_of(options, view, COLUMN_STEP));
    return tl_moved(in_row, row - (double)(options->rows - 1) / 2, vector_of(options, view, ROW_STEP));
}

tl_camera tl_camera_at(const tl_scan *scan, tl_vector place)
{
    tl_camera camera = {tl_scan_defaults(), {0, 0}};
    const tl_scan_options *options = &camera.options;
    tl_scan_describe(scan, &camera.options);
    for (int64_t view = 0; view < options->views; view++) {
        const tl_vector source = vector_of(options, view, SOURCE);
        const double near = tl_length(tl_moved(place, -1, source)),
                     far = tl_length(tl_moved(vector_of(options, view, CENTRE), -1, source)),
                     shrinking = options->beam == TL_BEAM_CONE && near > 0 ? near / far : 1;
        for (int i = 0; i < 2; i++)
            camera.pitch[i] +=
                shrinking * tl_length(vector_of(options, view, COLUMN_STEP + i)) / (double)options->views;
    }
    return camera;
}

tl_status tl_window_scan(const tl_camera *camera, const tl_scaled_image *pictures, const tl_span window[2],
                         tl_scan **scan, tl_error *error)
{
    const tl_scan_options *whole = &camera->options;
    double middle[2], binning[2];
    for (int i = 0; i < 2; i++) {
        const double *row = pictures->placement.rows[i];
        binning[i] = row[i] / camera->pitch[i];
        middle[i] =
            binning[i] * (double)(window[i].first + window[i].end - 1) / 2 + row[3] / camera->pitch[i];
    }
    tl_vector(*vectors)[4] = tl_allocate(whole->views, sizeof *vectors, error);
    if (!vectors) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < whole->views; view++) {
        vectors[view][SOURCE] = vector_of(whole, view, SOURCE);
        vectors[view][CENTRE] = pixel_place(whole, view, middle[0], middle[1]);
        for (int i = 0; i < 2; i++)
            vectors[view][COLUMN_STEP + i] = tl_scaled(vector_of(whole, view, COLUMN_STEP + i), binning[i]);
    }
    tl_scan_options options = tl_scan_defaults();
    options.beam = whole->beam;
    options.views = whole->views;
    options.columns = window[0].end - window[0].first;
    options.rows = window[1].end - window[1].first;
    options.vectors = (const double *)vectors;
    const tl_status status = tl_scan_create(&options, scan, error);
    free(vectors);
    return status;
}

tl_gauge tl_ray_gauge(const tl_camera *camera, tl_vector centre, double depth, double voxel, uint64_t seed)
{
    const double shown_along_ray = 0.01; /* with none, one parallel view would leave a motion of no length */
    const tl_scan_options *options = &camera->options;
    const int64_t view = (int64_t)(seed % (uint64_t)options->views);
    const tl_vector source = vector_of(options, view, SOURCE),
                    pixel = pixel_place(options, view, tl_uniform(3 * seed) * (double)options->columns,
                                        tl_uniform(3 * seed + 1) * (double)options->rows),
                    ray = tl_unit(options->beam == TL_BEAM_CONE ? tl_moved(pixel, -1, source) : source),
                    from_centre = tl_moved(pixel, -1, centre);
    tl_gauge gauge = {
        tl_moved(from_centre, depth * (2 * tl_uniform(3 * seed + 2) - 1) - tl_dot(from_centre, ray), ray),
        tl_affine_identity()};
    for (int i = 0; i < 3; i++) {
        const tl_vector axis = tl_affine_column(&gauge.to_voxels, i);
        tl_affine_set_column(
            &gauge.to_voxels, i,
            tl_scaled(tl_moved(axis, (shown_along_ray - 1) * tl_dot(axis, ray), ray), 1 / voxel));
    }
    return gauge;
}
