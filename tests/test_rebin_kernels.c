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

/* Each output reads a few inputs around its own share of them. Free both arrays. */
static tl_sparse random_band(uint64_t *seed, int64_t outputs, int64_t inputs)
{
    const int64_t margin = random_integer(seed, 0, 2);
    int32_t *starts = calloc((size_t)outputs + 1, sizeof *starts), count = 0;
    tl_entry *entries = calloc((size_t)(inputs + 4 * outputs), sizeof *entries);
    for (int64_t i = 0; i < outputs; starts[++i] = count)
        for (int64_t input = tl_max(i * inputs / outputs - margin, 0);
             input < tl_min((i + 1) * inputs / outputs + margin, inputs); input++)
            entries[count++] = (tl_entry){(int32_t)input, (float)random_real(seed, -1, 1)};
    return (tl_sparse){outputs, inputs, starts, entries};
}

static tl_sparse band_on_device(tl_sparse band)
{
    return (tl_sparse){band.outputs, band.inputs,
                       copy_to_device(band.starts, (band.outputs + 1) * (int64_t)sizeof(int32_t)),
                       copy_to_device(band.entries, band.starts[band.outputs] * (int64_t)sizeof(tl_entry))};
}

/* One pixel in fifty is bad. */
static tl_array random_frames(uint64_t *seed, tl_type type, const int64_t shape[3], bool transposed)
{
    const int64_t count = tl_element_count(shape);
    tl_array frames = tl_contiguous_array(calloc((size_t)count, tl_type_size(type)), type, TL_HOST, shape);
    for (int64_t i = 0; i < count; i++) {
        const bool bad = random_integer(seed, 0, 49) == 0;
        const int64_t value = bad ? 0 : random_integer(seed, 20, 250);
        if (type == TL_FLOAT32) ((float *)frames.data)[i] = bad ? NAN : (float)value;
        if (type == TL_UINT16) ((uint16_t *)frames.data)[i] = (uint16_t)value;
        if (type == TL_UINT8) ((uint8_t *)frames.data)[i] = (uint8_t)value;
    }
    if (transposed) frames.strides[1] = 1, frames.strides[2] = shape[1];
    return frames;
}

static void check_reducing(uint64_t seed)
{
    const tl_type type = (tl_type[]){TL_FLOAT32, TL_UINT16, TL_UINT8}[seed % 3];
    const bool intensities = seed % 2, fields = seed % 4 == 1;
    const int64_t shape[] = {1 + (int64_t)(seed % 5 == 0), random_integer(&seed, 1, 150),
                             random_integer(&seed, 1, 1200)},
                  pixels = shape[1] * shape[2];
    tl_reducing job = {.frames = random_frames(&seed, type, shape, seed % 7 == 0),
                       .levels = {intensities, .air = 300}};
    job.rows = random_band(&seed, tl_ceil_div(shape[1], random_integer(&seed, 1, 12)), shape[1]);
    job.columns = random_band(&seed, tl_ceil_div(shape[2], random_integer(&seed, 1, 8)), shape[2]);
    const int64_t outputs = shape[0] * job.rows.outputs * job.columns.outputs;
    float *levels = new_floats(2 * pixels), *expected = new_floats(outputs), *found = new_floats(outputs);
    for (int64_t i = 0; i < 2 * pixels; i++)
        levels[i] = (float)random_real(&seed, 0, 10) + (i < pixels ? 300.F : 0);
    float *levels_there = copy_to_device(levels, 2 * pixels * (int64_t)sizeof *levels);
    int64_t repaired = 0, counted = 0;
    tl_reducing there = {job.frames,
                         job.levels,
                         band_on_device(job.rows),
                         band_on_device(job.columns),
                         copy_to_device(found, outputs * (int64_t)sizeof *found),
                         copy_to_device(&counted, sizeof counted)};
    there.frames.data = copy_to_device(job.frames.data, shape[0] * pixels * (int64_t)tl_type_size(type));
    if (fields) {
        job.levels = (tl_levels){true, .flat = levels, .dark = levels + pixels};
        there.levels = (tl_levels){true, .flat = levels_there, .dark = levels_there + pixels};
    }
    const tl_array lines = tl_contiguous_array(new_floats(shape[0] * pixels), TL_FLOAT32, TL_HOST, shape);
    ASSERT_OK(reference->backend->correction->integrals(reference, &job.levels, &job.frames, &lines,
                                                        &repaired, &test_error));
    ASSERT_OK(reference->backend->rebin->combine(
        reference, &(tl_combining){lines.data, expected, shape[0], job.rows, job.columns, false},
        &test_error));

    ASSERT_OK(device->backend->rebin->reduce(device, &there, &test_error));
    move_to_host(found, there.to, outputs * (int64_t)sizeof *found);
    move_to_host(&counted, there.repaired, sizeof counted);
    ASSERT_NEAR(relative_error(found, expected, outputs), 0, 2e-6);
    assert_int_equal(counted, repaired);
    const void *held[] = {there.frames.data,  levels_there,         there.rows.starts,
                          there.rows.entries, there.columns.starts, there.columns.entries};
    for (size_t i = 0; i < TL_COUNT_OF(held); i++) release_on_device(held[i]);
    const void *arrays[] = {job.frames.data,
                            job.rows.starts,
                            job.rows.entries,
                            job.columns.starts,
                            job.columns.entries,
                            levels,
                            lines.data,
                            expected,
                            found};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free((void *)arrays[i]);
}

DEVICE_TEST(reducing_in_one_pass_equals_the_two_steps)
{
    if (!device->backend->rebin->reduce) skip();
    for (uint64_t seed = 0; seed < 36; seed++) check_reducing(seed);
}

/* Voxels are from a third of a pixel to four, and some lie beyond the columns or beyond every view. */
static tl_helix_backprojection random_helix(uint64_t *seed)
{
    tl_helix_backprojection job = {0};
    job.rows = random_integer(seed, 0, 5) ? random_integer(seed, 2, 70) : 1;
    job.columns = random_integer(seed, 1, 70);
    job.pitch = job.columns + random_integer(seed, 0, 5);
    if (job.columns % 5) job.pitch = tl_round_up(job.pitch, 4); /* which a GPU needs to stage the views */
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
    job.slots = SLOTS;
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
        cmocka_unit_test(reducing_in_one_pass_equals_the_two_steps),
        cmocka_unit_test(the_helix_back_projector_equals_the_reference),
        cmocka_unit_test(an_oblique_grid_equals_the_reference),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
