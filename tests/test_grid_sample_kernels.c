/* Every back end's sampler for batches against the reference, on seeded random problems. */
#include "backend/grid_sampling.h"
#include "support/operands.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct problem {
    uint64_t seed, state;
    tl_grid_sample_options options;
    int dimensions, axes;
    int64_t items, channels, size[3], lattice[3];
    double roughness; /* of the map, in voxels */
    bool has_points, has_matrices;
    bool tidy; /* contiguous arrays, and no matrices */
    operand image, points, matrices;
} problem;

static bool one_in(problem *p, int64_t n) { return random_integer(&p->state, 1, n) == 1; }

static tl_type random_floats(problem *p)
{
    return one_in(p, 2) ? TL_FLOAT32 : p->options.bfloat16 ? TL_UINT16 : TL_FLOAT16;
}

static int random_layout(problem *p)
{
    return p->tidy || one_in(p, 2) ? 0 : (int)random_integer(&p->state, 0, 7);
}

static void set_number(const problem *p, operand *array, int64_t index, double value)
{
    const bool bfloat = p->options.bfloat16 && array->host.type == TL_UINT16;
    set_nth_value(&array->host, index, bfloat ? tl_bfloat_from_float((float)value) : value);
}

static double number(const problem *p, const tl_array *array, int64_t index)
{
    const double value = nth_value(array, index);
    return p->options.bfloat16 && array->type == TL_UINT16 ? tl_bfloat_to_float((uint16_t)value) : value;
}

/* [item][channel] and then `size`, as noise. FIRST_AXIS_LAST moves the channels. */
static operand noise(problem *p, tl_type type, int64_t items, int axes, const int64_t size[3], int layout)
{
    int64_t shape[5] = {items, p->channels};
    for (int i = 0; i < axes; i++) shape[1 + axes - i] = size[i];
    operand array = new_operand(type, axes + 2, shape, layout & FIRST_AXIS_LAST ? 0 : layout);
    if (layout & FIRST_AXIS_LAST) {
        for (int i = 0; i < axes; i++) array.host.strides[2 + i] *= p->channels;
        array.host.strides[1] = 1;
        memcpy(array.tested.strides, array.host.strides, sizeof array.host.strides);
    }
    const double high = tl_type_is_integer(type) && type != TL_UINT16 ? 0x1p60 : 1;
    for (int64_t i = 0; i < array.count; i++) set_number(p, &array, i, random_real(&p->state, -high, high));
    share(&array);
    return array;
}

static int64_t some_items(problem *p) { return one_in(p, 4) ? 1 : p->items; }

/* From the lattice to the image, and a little beyond it. */
static double map_entry(problem *p, int row, int column, bool on_ties)
{
    if (column == p->axes) return on_ties ? -1.5 : random_real(&p->state, -2, 0);
    if (on_ties) return row == column ? 0.5 : 0;
    return (row == column) * (double)(p->size[row] + 3) / (double)p->lattice[column] +
           random_real(&p->state, -0.2, 0.2);
}

static void make_points(problem *p, bool on_ties)
{
    static const double ODD[] = {NAN, INFINITY, -INFINITY, 3e4, -5e3, -1, 1};
    const tl_grid_coordinates coordinates = p->options.coordinates;
    int64_t shape[5] = {some_items(p)};
    for (int i = 0; i < p->axes; i++) shape[p->axes - i] = p->lattice[i];
    shape[p->axes + 1] = p->dimensions;
    p->points =
        new_operand(one_in(p, 5) ? TL_FLOAT64 : random_floats(p), p->axes + 2, shape, random_layout(p));
    double map[3][4] = {0};
    for (int i = 0; i < p->dimensions && coordinates != TL_GRID_COORDINATES_DISPLACEMENT; i++)
        for (int j = 0; j <= p->axes; j++) map[i][j] = map_entry(p, i, j, on_ties);
    const bool has_odd_ones = one_in(p, 4);
    for (int64_t n = 0; n < p->points.count; n++) {
        const int i = (int)(n % p->dimensions);
        double point = map[i][p->axes] + (on_ties ? 0 : random_real(&p->state, -1, 1) * p->roughness);
        for (int64_t j = 0, rest = n / p->dimensions; j < p->axes; rest /= p->lattice[j++])
            point += map[i][j] * (double)(rest % p->lattice[j]);
        if (coordinates == TL_GRID_COORDINATES_NORMALIZED || coordinates == TL_GRID_COORDINATES_ALIGNED)
            point = (2 * point + 1) / (double)p->size[i] - 1;
        if (has_odd_ones && one_in(p, 200)) point = ODD[random_integer(&p->state, 0, TL_COUNT_OF(ODD) - 1)];
        set_number(p, &p->points, n, point);
    }
    share(&p->points);
}

static void make_matrices(problem *p, bool on_ties)
{
    const int columns = p->axes + 1;
    p->matrices = new_operand(one_in(p, 2) ? TL_FLOAT32 : TL_FLOAT64, 3,
                              (int64_t[]){some_items(p), p->dimensions, columns},
                              (int)random_integer(&p->state, 0, 15));
    for (int64_t n = 0; n < p->matrices.count; n++)
        set_nth_value(&p->matrices.host, n,
                      map_entry(p, (int)(n / columns % p->dimensions), (int)(n % columns), on_ties));
    share(&p->matrices);
}

/* Neighbouring seeds run through every interpolation and boundary. */
static problem random_problem(uint64_t seed)
{
    problem p = {seed, tl_hash(seed), .options = tl_grid_sample_defaults()};
    tl_grid_sample_options *options = &p.options;
    options->interpolation = (tl_interpolation)(seed % 3);
    options->boundary = (tl_boundary)(seed / 3 % 6);
    options->pytorch = options->boundary <= TL_BOUNDARY_REFLECT && one_in(&p, 2);
    options->coordinates =
        (tl_grid_coordinates)random_integer(&p.state, options->pytorch, 3 - options->pytorch);
    if (!options->pytorch && one_in(&p, 3)) options->coordinates = TL_GRID_COORDINATES_DISPLACEMENT;
    options->fill = options->pytorch || one_in(&p, 2) ? 0 : 0.75;
    options->bfloat16 = one_in(&p, 2);
    options->repeatable = one_in(&p, 4);
    p.items = random_integer(&p.state, 1, 3);
    p.channels = one_in(&p, 5) ? random_integer(&p.state, 8, 19) : random_integer(&p.state, 1, 5);
    p.dimensions = one_in(&p, 8) ? 1 : (int)random_integer(&p.state, 2, 3);
    p.axes = one_in(&p, 5) ? (int)random_integer(&p.state, 1, 3) : p.dimensions;
    static const int64_t longest[] = {0, 1500, 44, 19};
    for (int i = 0; i < 3; i++) {
        p.size[i] =
            i < p.dimensions ? random_integer(&p.state, 1, one_in(&p, 6) ? 3 : longest[p.dimensions]) : 1;
        p.lattice[i] = i < p.axes ? random_integer(&p.state, 1, longest[p.axes]) : 1;
        if (i < p.dimensions && options->interpolation != TL_INTERPOLATION_NEAREST && one_in(&p, 8))
            options->derivative[i] = (int32_t)random_integer(&p.state, 1, options->interpolation ? 2 : 1);
    }
    if (one_in(&p, 2)) p.size[0] = tl_round_up(p.size[0], 4);
    p.roughness = one_in(&p, 5) ? 40 : 0.5;
    return p;
}

static bool uses_spline(const problem *p)
{
    return p->options.interpolation == TL_INTERPOLATION_CUBIC && !p->options.pytorch;
}

static void make_inputs(problem *p, tl_type type)
{
    const bool displaces = p->options.coordinates == TL_GRID_COORDINATES_DISPLACEMENT, on_ties = one_in(p, 5);
    if (uses_spline(p) && type == TL_UINT16) type = TL_FLOAT32;
    p->image = noise(p, type, some_items(p), p->dimensions, p->size, uses_spline(p) ? 0 : random_layout(p));
    p->has_matrices |= displaces && !p->tidy && !one_in(p, 3);
    p->has_points = !displaces || p->tidy || (p->roughness > 0 && one_in(p, 2));
    if (p->has_points) make_points(p, on_ties);
    if (p->has_matrices) make_matrices(p, on_ties);
}

static void free_inputs(problem *p)
{
    free_operand(&p->image);
    if (p->has_points) free_operand(&p->points);
    if (p->has_matrices) free_operand(&p->matrices);
}

static const tl_array *side(const operand *array, bool present, int tested)
{
    return !present ? NULL : tested ? &array->tested : &array->host;
}

/* Within 1e-5 of the largest value or of `unit`, and a step of the type. Frees the array. */
static void expect_same(const problem *p, operand *array, double unit, const char *name)
{
    const tl_type type = array->host.type;
    const double step = type == TL_FLOAT16 ? 0x1p-10 : type == TL_UINT16 ? 0x1p-7 : 0;
    fetch(array);
    for (int64_t i = 0; i < array->count; i++) unit = fmax(unit, fabs(number(p, &array->host, i)));
    for (int64_t i = 0; i < array->count; i++) {
        const double expected = number(p, &array->host, i), found = number(p, &array->tested, i);
        const double limit = type == TL_INT64 ? 0 : 1e-5 * unit + step * fabs(expected);
        if (!(found == expected || fabs(found - expected) <= limit || (isnan(found) && isnan(expected))))
            fail_msg("seed %d: element %d of %s is %.9g, not %.9g", (int)p->seed, (int)i, name, found,
                     expected);
    }
    free_operand(array);
}

/* The size of the terms of a derivative of this many more orders, which may cancel. */
static double unit_of(const problem *p, int more)
{
    const tl_grid_coordinates coordinates = p->options.coordinates;
    const bool scaled =
        coordinates == TL_GRID_COORDINATES_NORMALIZED || coordinates == TL_GRID_COORDINATES_ALIGNED;
    double unit = 1, longest = 1;
    for (int i = 0; i < 3; i++) {
        const double scale = scaled ? (double)p->size[i] / 2 : 1;
        unit *= pow(scale, p->options.derivative[i]);
        longest = fmax(longest, scale);
    }
    return unit * pow(longest, more);
}

static void check_values(problem p)
{
    const bool labels = p.options.interpolation == TL_INTERPOLATION_NEAREST && one_in(&p, 3);
    make_inputs(&p, !labels ? random_floats(&p) : one_in(&p, 2) ? TL_INT64 : TL_UINT8);
    const tl_type type = labels ? p.image.host.type : unit_of(&p, 0) > 100 ? TL_FLOAT32 : random_floats(&p);
    operand values = noise(&p, type, p.items, p.axes, p.lattice, random_layout(&p));
    for (int tested = 0; tested < 2; tested++) {
        p.options.matrices = side(&p.matrices, p.has_matrices, tested);
        ASSERT_OK(tl_grid_sample(tested ? device : reference, side(&p.image, true, tested),
                                 side(&p.points, p.has_points, tested), side(&values, true, tested),
                                 &p.options, &test_error));
    }
    expect_same(&p, &values, unit_of(&p, 0), "the values");
    free_inputs(&p);
}

static operand gradient_like(problem *p, const operand *input, tl_type type)
{
    tl_array like = input->host;
    like.shape[0] = p->items;
    return random_operand(type, like.axes, like.shape, 0, 5, 9, &p->state);
}

static void check_gradients(problem p)
{
    make_inputs(&p, random_floats(&p));
    operand weights = noise(&p, random_floats(&p), p.items, p.axes, p.lattice, random_layout(&p));
    const bool wanted[3] = {!one_in(&p, 5), p.has_points && !one_in(&p, 4), p.has_matrices && !one_in(&p, 4)};
    operand by[3] = {0};
    if (wanted[0])
        by[0] = noise(&p, TL_FLOAT32, p.image.host.shape[0], p.dimensions, p.size,
                      !uses_spline(&p) && p.image.host.strides[1] == 1 ? FIRST_AXIS_LAST : 0);
    if (wanted[1]) by[1] = gradient_like(&p, &p.points, TL_FLOAT32);
    if (wanted[2]) by[2] = gradient_like(&p, &p.matrices, TL_FLOAT64);
    for (int tested = 0; tested < 2; tested++) {
        p.options.matrices = side(&p.matrices, p.has_matrices, tested);
        ASSERT_OK(tl_grid_sample_gradients(
            tested ? device : reference, side(&p.image, !wanted[0] || wanted[1] || wanted[2], tested),
            side(&p.points, p.has_points, tested), side(&weights, true, tested),
            side(&by[0], wanted[0], tested), side(&by[1], wanted[1], tested), side(&by[2], wanted[2], tested),
            &p.options, &test_error));
    }
    /* Sums of noise grow as the root of their number of terms, however they happen to cancel. */
    const double terms = (double)tl_element_count(p.lattice), channels = (double)p.channels;
    const double longest = (double)tl_max(p.lattice[0], tl_max(p.lattice[1], p.lattice[2]));
    const double units[3] = {unit_of(&p, 0) * sqrt(fmax(1, terms / (double)tl_element_count(p.size))),
                             unit_of(&p, 1) * sqrt(channels), sqrt(terms * channels) * longest};
    static const char *const NAMES[] = {"the image's gradient", "the points' gradient",
                                        "the matrices' gradient"};
    for (int i = 0; i < 3; i++)
        if (wanted[i]) expect_same(&p, &by[i], units[i], NAMES[i]);
    free_operand(&weights);
    free_inputs(&p);
}

DEVICE_TEST(values)
{
    for (uint64_t seed = 0; seed < 180; seed++) check_values(random_problem(seed));
}

DEVICE_TEST(gradients)
{
    for (uint64_t seed = 900; seed < 1080; seed++) check_gradients(random_problem(seed));
}

/* What a GPU reads from shared memory, with now and then a tile that does not fit. */
DEVICE_TEST(smooth_maps)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        problem p = random_problem(2700 + (seed % 2 ? 3 * seed : 18 * seed + seed % 4 / 2 * 3));
        p.tidy = true;
        p.options.repeatable = false;
        p.dimensions = p.axes = 2 + one_in(&p, 2);
        p.items = tl_min(p.items, 2);
        p.channels = p.dimensions == 2 ? p.channels : tl_min(p.channels, 3);
        for (int i = 0; i < 3; i++) {
            p.lattice[i] =
                i < p.axes ? random_integer(&p.state, p.axes == 2 ? 17 : 9, p.axes == 2 ? 70 : 24) : 1;
            p.size[i] = i < p.axes ? p.lattice[i] + random_integer(&p.state, -3, 3) : 1;
            p.options.derivative[i] = 0;
        }
        if (!one_in(&p, 3)) p.size[0] = tl_round_up(p.size[0], 4);
        check_values(p);
        check_gradients(p);
    }
}

/* Several tiles along each axis, and enough samples for the kernels of a plan. */
DEVICE_TEST(larger_volumes)
{
    for (uint64_t seed = 1800; seed < 1806; seed++) {
        problem p = random_problem(seed);
        p.items = 1 + (p.options.interpolation != TL_INTERPOLATION_CUBIC);
        p.channels = 1;
        p.dimensions = p.axes = 3;
        p.options.pytorch = p.options.bfloat16 = false;
        p.options.coordinates = seed < 1803 ? TL_GRID_COORDINATES_DISPLACEMENT : TL_GRID_COORDINATES_INDEX;
        p.roughness = seed < 1803 ? 0 : 1;
        for (int i = 0; i < 3; i++) p.size[i] = 36, p.lattice[i] = 33 + i, p.options.derivative[i] = 0;
        check_values(p);
        check_gradients(p);
    }
}

/* A weight that is not finite spoils only its own taps, and a tiny channel keeps its digits beside a huge
 * one. */
DEVICE_TEST(weights_of_any_size)
{
    static const double SCALES[] = {1e-30, 1e30, 1, 0};
    for (uint64_t seed = 0; seed < 4; seed++) {
        problem p = {seed,        seed,        tl_grid_sample_defaults(), 2, 2, 1, 4, {40, 36, 1},
                     {37, 35, 1}, .tidy = true};
        p.options.repeatable = seed & 1;
        p.options.derivative[0] = seed > 1;
        p.roughness = 0.5;
        make_points(&p, false);
        operand weights = noise(&p, TL_FLOAT32, 1, 2, p.lattice, 0),
                sums = noise(&p, TL_FLOAT32, 1, 2, p.size, 0);
        const int64_t count = weights.count / 4;
        for (int64_t i = 0; i < weights.count; i++)
            set_nth_value(&weights.host, i,
                          i == 2 * count + 600 ? NAN : nth_value(&weights.host, i) * SCALES[i / count]);
        share(&weights);
        for (int tested = 0; tested < 2; tested++)
            ASSERT_OK(tl_grid_sample_gradients(tested ? device : reference, NULL,
                                               side(&p.points, true, tested), side(&weights, true, tested),
                                               side(&sums, true, tested), NULL, NULL, &p.options,
                                               &test_error));
        fetch(&sums);
        int spoilt = 0;
        for (int64_t i = 0; i < sums.count; i++) {
            const double expected = nth_value(&sums.host, i), found = nth_value(&sums.tested, i);
            spoilt += isnan(found) != 0;
            if (!isnan(expected)) ASSERT_NEAR(found, expected, 1e-5 * SCALES[i / (sums.count / 4)]);
        }
        assert_int_equal(spoilt, 4);
        free_operand(&p.points);
        free_operand(&weights);
        free_operand(&sums);
    }
}

DEVICE_TEST(refusals)
{
    float numbers[64] = {0};
    int64_t bytes = -1;
    const int32_t place = device->device;
    const tl_array image = {NULL, TL_FLOAT32, place, 4, {2, 3, 4, 5}, {60, 20, 5, 1}},
                   points = {NULL, TL_FLOAT32, place, 3, {2, 7, 2}, {14, 2, 1}},
                   values = {NULL, TL_FLOAT32, place, 3, {2, 3, 7}, {21, 7, 1}};
    tl_grid_sample_options options = tl_grid_sample_defaults();
    options.needed_bytes = &bytes;
    ASSERT_OK(tl_grid_sample(device, &image, &points, &values, &options, &test_error));
    assert_int_equal(bytes, 0);
#define REFUSED(array, change, words)                                                                        \
    do {                                                                                                     \
        tl_array given[] = {image, points, values};                                                          \
        given[array].change;                                                                                 \
        ASSERT_FAILS(tl_grid_sample(device, given, given + 1, given + 2, &options, &test_error),             \
                     TL_ERROR_INPUT, words);                                                                 \
    } while (0)
    REFUSED(0, axes = 2, "items, channels and 1 to 3 more");
    REFUSED(0, type = TL_UINT16, "must be float32");
    REFUSED(1, shape[2] = 3, "must be 2 x 7 x 2");
    REFUSED(1, type = TL_INT32, "must be floats");
    REFUSED(2, shape[0] = 3, "2 x 3 items and channels");
    ASSERT_FAILS(tl_grid_sample_gradients(device, &image, &points, &values, NULL, NULL, &points, &options,
                                          &test_error),
                 TL_ERROR_INPUT, "needs them");
    options.derivative[2] = 1;
    REFUSED(0, axes = 4, "no z");
    options.derivative[2] = 0;
    options.interpolation = TL_INTERPOLATION_CUBIC;
    REFUSED(0, strides[3] = 2, "contiguous");
    ASSERT_OK(tl_grid_sample(device, &image, &points, &values, &options, &test_error));
    assert_true(bytes > 0);
    options.needed_bytes = NULL;
    REFUSED(0, data = NULL, "no array");
    options.workspace = numbers;
    options.workspace_bytes = sizeof numbers;
    tl_array given[] = {image, points, values};
    for (int i = 0; i < 3; i++) given[i].data = numbers + i;
    ASSERT_FAILS(tl_grid_sample(device, given, given + 1, given + 2, &options, &test_error), TL_ERROR_INPUT,
                 "the workspace needs");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values),
        cmocka_unit_test(gradients),
        cmocka_unit_test(smooth_maps),
        cmocka_unit_test(larger_volumes),
        cmocka_unit_test(weights_of_any_size),
        cmocka_unit_test(refusals),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
