/* Stitching from C, on parts of a sum of waves. */
#include "io/reader.h"
#include "support/devices.h"

#include <stdlib.h>

enum { SIDE = 32, SLICES = 96, STEP = 72, WAVES = 12 };
static const double ERROR[3] = {1.3, -0.6, 1.7};

static float wave_at(double x, double y, double z)
{
    uint64_t state = 1;
    double sum = 0;
    for (int i = 0; i < WAVES; i++) {
        double phase = random_real(&state, 0, 6);
        phase += x * random_real(&state, -0.4, 0.4);
        phase += y * random_real(&state, -0.4, 0.4);
        sum += sin(phase + z * random_real(&state, -0.4, 0.4));
    }
    return (float)sum;
}

static tl_array new_part(const double corner[3])
{
    float *values = new_floats((int64_t)SLICES * SIDE * SIDE), *next = values;
    for (int z = 0; z < SLICES; z++)
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++) *next++ = wave_at(corner[0] + x, corner[1] + y, corner[2] + z);
    return tl_host_array(values, TL_FLOAT32, SLICES, SIDE, SIDE);
}

typedef struct watched {
    tl_reader reader;
    tl_array values;
    int64_t slices_read;
} watched;

static tl_status read_watched(tl_reader *reader, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    (void)error;
    watched *self = (watched *)reader;
    const tl_array from = tl_array_region(&self->values, start, into->shape);
    tl_array_copy(NULL, into, &from);
    self->slices_read += into->shape[0];
    return TL_OK;
}

static watched *open_watched(const double corner[3])
{
    static const tl_reader_kind KIND = {.read = read_watched, .delegates = true};
    watched *made = (watched *)tl_reader_new(&KIND, sizeof(watched), "waves", &test_error);
    assert_non_null(made);
    made->values = new_part(corner);
    ASSERT_OK(tl_reader_set_array(&made->reader, "waves", TL_FLOAT32, made->values.shape, &test_error));
    return made;
}

static bool stop(void *user, double done)
{
    (void)user;
    (void)done;
    return false;
}

static double worst_error(const tl_array *volume)
{
    double worst = 0;
    for (int z = 0; z < volume->shape[0]; z++)
        for (int y = 6; y < SIDE - 6; y++)
            for (int x = 6; x < SIDE - 6; x++) {
                const float value = ((float *)volume->data)[tl_array_offset(volume, z, y, x)];
                const double error = fabs((double)value - wave_at(x, y, z));
                if (!(error <= worst)) worst = error;
            }
    return worst;
}

DEVICE_TEST(registration_reads_only_the_overlap_and_the_blend_is_right)
{
    watched *sources[] = {open_watched((double[]){0, 0, 0}),
                          open_watched((double[]){ERROR[0], ERROR[1], STEP + ERROR[2]})};
    const tl_affine origin = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    const tl_stitch_part parts[] = {
        {sizeof *parts, &sources[0]->reader, .placement = &origin},
        {sizeof *parts, &sources[1]->reader, .placement = &origin, .shift = {0, 0, STEP}}};
    const tl_space like = {{SIDE, SIDE, STEP + SLICES - 6}, origin};
    tl_stitch_options options = tl_stitch_defaults();
    options.like = &like;
    tl_stitch *stitch = NULL;
    ASSERT_OK(tl_stitch_create(device, parts, 2, &options, &stitch, &test_error));
    tl_stitch_info info = tl_stitch_info_defaults();
    tl_stitch_describe(stitch, &info);
    for (int i = 0; i < 3; i++) ASSERT_NEAR(info.parts[1].shift[i], ERROR[i], 0.02);
    for (int i = 0; i < 2; i++) assert_in_range(sources[i]->slices_read, SLICES - STEP, SLICES - STEP + 12);

    const tl_array volume =
        tl_host_array(new_floats(tl_element_count(like.size)), TL_FLOAT32, like.size[2], SIDE, SIDE);
    ASSERT_FAILS(tl_stitch_to_array(stitch, &volume, stop, NULL, &test_error), TL_CANCELLED, "stopped");
    ASSERT_FAILS(tl_stitch_to_array(stitch, &sources[0]->values, NULL, NULL, &test_error), TL_ERROR_INPUT,
                 "the stitched volume");
    const int64_t memory = device->memory;
    device->memory = 1 << 18; /* for slabs of 16 slices */
    ASSERT_OK(tl_stitch_to_array(stitch, &volume, NULL, NULL, &test_error));
    device->memory = memory;
    ASSERT_NEAR(worst_error(&volume), 0, 0.05);

    free(volume.data);
    tl_stitch_free(stitch);
    for (int i = 0; i < 2; i++) {
        free(sources[i]->values.data);
        tl_reader_free(&sources[i]->reader);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registration_reads_only_the_overlap_and_the_blend_is_right)};
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
