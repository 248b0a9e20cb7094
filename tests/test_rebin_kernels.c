/* Rebinning and the helix's back projector against the reference, on seeded random problems. */
#include "backend/rebinning.h"
#include "geometry/affine.h"
#include "support/devices.h"

#include <stdlib.h>

static tl_place *random_places(uint64_t *seed, const tl_rebinning *job)
{
    tl_place *places = calloc((size_t)(job->rows * job->columns), sizeof *places);
    for (int64_t i = 0; i < job->rows * job->columns; i++)
        places[i] =
            (tl_place){(int32_t)random_integer(seed, 0, job->frame_columns - 1),
                       (int32_t)random_integer(seed, 0, job->frame_rows - 1), (float)random_real(seed, 0, 1),
                       (float)random_real(seed, 0, 1), (float)random_real(seed, 0.5, 2)};
    return places;
}

static tl_moment *random_moments(uint64_t *seed, int64_t count, int64_t frames)
{
    tl_moment *moments = calloc((size_t)count, sizeof *moments);
    for (int64_t i = 0; i < count; i++) {
        moments[i].frame = (int32_t)random_integer(seed, 0, frames - 1);
        if (moments[i].frame < frames - 1) moments[i].later = (float)random_real(seed, 0, 1);
    }
    return moments;
}

/* Some leave the frame. */
static tl_track *random_tracks(uint64_t *seed, const tl_rebinning *job, int64_t frames)
{
    tl_track *tracks = calloc((size_t)(frames * job->columns), sizeof *tracks);
    for (int64_t i = 0; i < 2 * frames * job->columns; i++) {
        float *terms = i % 2 ? tracks[i / 2].row : tracks[i / 2].column;
        /* Sixty-fourths add up exactly, so the kernels read at the very same places. */
        terms[0] = (float)random_integer(seed, -64, 64 * (i % 2 ? job->frame_rows : job->frame_columns)) / 64;
        terms[1] = (float)random_integer(seed, -80, 80) / 64;
        terms[2] = (float)random_integer(seed, -3, 3) / 64;
    }
    return tracks;
}

static void check_rebinning(uint64_t seed)
{
    bool timed = seed % 2, tracked = seed % 4 == 3;
    tl_rebinning job = {0};
    job.frame_rows = random_integer(&seed, 1, 12);
    job.frame_columns = random_integer(&seed, 1, seed % 3 ? 90 : 5);
    job.count = random_integer(&seed, 1, 20);
    job.rows = random_integer(&seed, 1, 11);
    job.columns = random_integer(&seed, 1, 80);
    int64_t frames = timed ? random_integer(&seed, 1, 9) : job.count, pixels = job.rows * job.columns,
            inputs = frames * job.frame_rows * job.frame_columns, outputs = job.count * pixels;
    float *noise = new_noise(inputs, seed), *expected = new_floats(outputs), *found = new_floats(outputs);
    tl_place *places = random_places(&seed, &job);
    tl_moment *moments = timed ? random_moments(&seed, job.count * job.columns, frames) : NULL;
    tl_track *tracks = tracked ? random_tracks(&seed, &job, frames) : NULL;
    tl_rebinning there = job;
    job.tracks = tracks;
    job.frames = noise;
    job.places = places;
    job.moments = moments;
    job.views = expected;
    ASSERT_OK(reference->backend->rebin->rebin(reference, &job, &test_error));

    there.frames = copy_to_device(noise, inputs * (int64_t)sizeof *noise);
    there.places = copy_to_device(places, pixels * (int64_t)sizeof *places);
    if (timed) there.moments = copy_to_device(moments, job.count * job.columns * (int64_t)sizeof *moments);
    if (tracked) there.tracks = copy_to_device(tracks, frames * job.columns * (int64_t)sizeof *tracks);
    there.views = copy_to_device(found, outputs * (int64_t)sizeof *found);
    ASSERT_OK(device->backend->rebin->rebin(device, &there, &test_error));
    move_to_host(found, there.views, outputs * (int64_t)sizeof *found);
    ASSERT_NEAR(relative_error(found, expected, outputs), 0, 1e-6);
    release_on_device(there.frames);
    release_on_device(there.places);
    release_on_device(there.moments);
    release_on_device(there.tracks);
    void *arrays[] = {noise, expected, found, places, moments, tracks};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
}

DEVICE_TEST(rebinning_equals_the_reference)
{
    for (uint64_t seed = 0; seed < 80; seed++) check_rebinning(seed);
}

static double quadratic(double column, double row) { return 3 + column * (0.5 - row) + 0.25 * row * row; }

static void the_reference_rebins_a_quadratic_exactly(void **state)
{
    (void)state;
    float frame[6 * 6], found = 0;
    for (int row = 0; row < 6; row++)
        for (int column = 0; column < 6; column++) frame[row * 6 + column] = (float)quadratic(column, row);
    tl_rebinning job = {frame, 6, 6, &(tl_place){2, 3, 0.25F, 0.625F, 2}, NULL, &found, 1, 1, 1, NULL};
    ASSERT_OK(reference->backend->rebin->rebin(reference, &job, &test_error));
    ASSERT_NEAR(found, 2 * quadratic(2.25, 3.625), 1e-6);
}

/* Voxels are from a third of a pixel to four, and some lie beyond the columns or beyond every view. */
static tl_helix_backprojection random_helix(uint64_t *seed)
{
    tl_helix_backprojection job = {0};
    job.rows = random_integer(seed, 0, 5) ? random_integer(seed, 2, 70) : 1;
    job.columns = random_integer(seed, 1, 70);
    job.pitch = job.columns + random_integer(seed, 0, 5);
    job.axis_column = random_real(seed, 0.2, 0.8) * (double)job.columns - 0.5;
    job.level_row = random_real(seed, 0.3, 0.7) * (double)job.rows - 0.5;
    job.angles = random_integer(seed, 0, 9) ? random_integer(seed, 1, 6) : TL_HELIX_ANGLES;
    job.rotations = random_integer(seed, 1, 6);
    job.first_radians = random_real(seed, -7, 7);
    job.step_radians = random_real(seed, -1, 1);
    job.flat = random_integer(seed, 0, 1);
    job.taper = (float)random_real(seed, 0.2, 0.5);
    job.add = random_integer(seed, 0, 1);
    job.lift = random_real(seed, -0.2, 0.2) * (double)job.rows;
    double reach[2];
    for (int axis = 0; axis < 3; axis++) {
        job.size[axis] = random_integer(seed, 1, job.angles > 6 ? 9 : axis == 2 ? TL_HELIX_SLICES : 36);
        job.voxel[axis] = pow(2, random_real(seed, -1.5, 2));
        if (axis == 2) break;
        double extent = (double)job.size[axis] * job.voxel[axis];
        job.pixel[axis] = random_real(seed, 0.8, 1.2);
        job.corner[axis] = -extent * random_real(seed, 0.3, 0.7);
        reach[axis] = 0.7 * extent;
    }
    if (random_integer(seed, 0, 3)) job.curvature = random_real(seed, 0.05, 0.95) / hypot(reach[0], reach[1]);
    return job;
}

/* Turns the grid about its middle, which goes on the axis, and keeps the source outside it. */
static void make_oblique(tl_helix_backprojection *job, uint64_t *seed)
{
    tl_affine turn = tl_affine_identity();
    for (int axis = 0; axis < 3; axis++) {
        const tl_affine next = tl_affine_turn(axis, random_real(seed, -180, 180));
        turn = tl_affine_after(&next, &turn);
    }
    tl_grid grid = {0};
    double squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        grid.size[axis] = job->size[axis];
        grid.voxel[axis] = job->voxel[axis];
        squared += pow((double)job->size[axis] * job->voxel[axis] / 2, 2);
    }
    const tl_affine upright = tl_placement_of_grid(&grid);
    job->oblique = true;
    job->placement = tl_affine_after(&turn, &upright);
    job->curvature = fmin(job->curvature, 0.9 / sqrt(squared));
}

static void check_helix(uint64_t seed, bool oblique)
{
    enum { SLOTS = 5 };
    tl_helix_backprojection job = random_helix(&seed);
    if (oblique) make_oblique(&job, &seed);
    tl_helix_backprojection there = job;
    int64_t count = job.angles * job.rotations, voxels = tl_element_count(job.size),
            floats = SLOTS * job.rows * job.pitch + TL_HELIX_SLACK;
    tl_helix_view *views = calloc((size_t)count, sizeof *views);
    for (int64_t i = 0; i < count; i++)
        views[i] = (tl_helix_view){(float)(random_real(&seed, -0.2, 1) * (double)job.size[2] * job.voxel[2]),
                                   i % 7 == 6 ? 0 : (float)random_real(&seed, 0.01, 1),
                                   random_integer(&seed, 0, 1) ? 1 : -1,
                                   (int32_t)random_integer(&seed, 0, SLOTS - 1)};
    views[0].height = 0;
    float *noise = new_noise(floats, seed), *expected = new_noise(voxels, 1), *found = new_noise(voxels, 1);
    for (int64_t i = 0; i < floats; i++)
        if (i % job.pitch >= job.columns || i >= floats - TL_HELIX_SLACK) noise[i] = NAN;
    job.filtered = noise;
    job.views = views;
    job.volume = expected;
    ASSERT_OK(reference->backend->rebin->backproject(reference, &job, &test_error));

    const tl_rebin_table *table = device->backend->rebin;
    float *filtered = copy_to_device(noise, floats * (int64_t)sizeof *noise);
    there.filtered = filtered;
    there.views = copy_to_device(views, count * (int64_t)sizeof *views);
    there.volume = copy_to_device(found, voxels * (int64_t)sizeof *found);
    if (table->arrange) ASSERT_OK(table->arrange(device, &there, filtered, SLOTS, &test_error));
    ASSERT_OK(table->backproject(device, &there, &test_error));
    move_to_host(found, there.volume, voxels * (int64_t)sizeof *found);
    ASSERT_NEAR(relative_error(found, expected, voxels), 0, 1e-4);
    release_on_device(filtered);
    release_on_device(there.views);
    void *arrays[] = {noise, expected, found, views};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
}

DEVICE_TEST(the_helix_back_projector_equals_the_reference)
{
    for (uint64_t seed = 0; seed < 60; seed++) check_helix(seed, false);
}

DEVICE_TEST(an_oblique_grid_equals_the_reference)
{
    for (uint64_t seed = 0; seed < 30; seed++) check_helix(seed, true);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rebinning_equals_the_reference),
        cmocka_unit_test(the_reference_rebins_a_quadratic_exactly),
        cmocka_unit_test(the_helix_back_projector_equals_the_reference),
        cmocka_unit_test(an_oblique_grid_equals_the_reference),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
