/* Simulates a cone-beam scan of a ball, reconstructs it, and checks the value at its centre.
 *
 *     cc reconstruct.c $(pkg-config --cflags --libs tomolith) */
#include <stdio.h>
#include <stdlib.h>
#include <tomolith/tomolith.h>

enum { VIEWS = 180, PIXELS = 64, VOXELS = 48 };

static float projection_data[VIEWS][PIXELS][PIXELS], volume_data[VOXELS][VOXELS][VOXELS];

int main(void)
{
    double degrees[VIEWS];
    for (int view = 0; view < VIEWS; view++) degrees[view] = 360.0 * view / VIEWS;
    tl_scan_options geometry = tl_scan_defaults();
    geometry.beam = TL_BEAM_CONE;
    geometry.views = VIEWS;
    geometry.rows = geometry.columns = PIXELS;
    geometry.degrees = degrees;
    geometry.source_to_axis = 200;
    geometry.source_to_detector = 300;
    geometry.pixel[0] = geometry.pixel[1] = 1.5;

    const tl_grid grid = {.size = {VOXELS, VOXELS, VOXELS}, .voxel = {1, 1, 1}};
    const tl_ellipsoid ball = {.value = 0.02, .radii = {20, 20, 20}};
    tl_array projections = tl_host_array(projection_data, TL_FLOAT32, VIEWS, PIXELS, PIXELS);
    tl_array volume = tl_host_array(volume_data, TL_FLOAT32, VOXELS, VOXELS, VOXELS);

    tl_error error;
    tl_context *context = NULL;
    tl_scan *scan = NULL;
    tl_status status = tl_context_create(NULL, &context, &error); /* a GPU if there is one */
    if (status == TL_OK) status = tl_scan_create(&geometry, &scan, &error);
    if (status == TL_OK) status = tl_phantom_project(context, &ball, 1, scan, &projections, &error);
    if (status == TL_OK)
        status = tl_reconstruct(context, scan, &grid, &projections, &volume, NULL, NULL, &error);
    tl_scan_free(scan);
    tl_context_free(context);
    if (status != TL_OK) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }

    double centre = volume_data[VOXELS / 2][VOXELS / 2][VOXELS / 2];
    printf("The ball attenuates by %g per mm, and its reconstruction by %.5f.\n", ball.value, centre);
    return centre > 0.995 * ball.value && centre < 1.005 * ball.value ? EXIT_SUCCESS : EXIT_FAILURE;
}
