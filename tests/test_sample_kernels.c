/* Every back end's sampler against the reference, on seeded random problems, through the public calls. */
#include "backend/sampling.h"
#include "support/operands.h"

#include <stdio.h>
#include <stdlib.h>

/* As a share of the data's range. */
static const double EXACT = 1e-5, TEXTURE = 2e-2;

typedef enum placing { AFFINE, DISPLACED, POINTS } placing;

typedef struct problem {
    uint64_t seed, state;
    placing kind;
    int dimensions, output_dimensions;
    int64_t channels, size[3], output_size[3];
    tl_type type, output_type;
    int layout, output_layout;
    tl_sampler_options options;
    tl_affine matrix, basis;
    tl_coordinates coordinates;
    double tolerance;

    double range;
    operand image, vectors;
    tl_sampler *expected, *tested;
} problem;

static bool one_in(problem *p, int64_t n) { return random_integer(&p->state, 1, n) == 1; }

static tl_type random_type(problem *p)
{
    static const tl_type types[] = {TL_FLOAT16, TL_UINT8, TL_INT16,  TL_UINT16,
                                    TL_INT32,   TL_INT64, TL_FLOAT64};
    bool any = p->options.interpolation == TL_INTERPOLATION_NEAREST;
    return one_in(p, 2) ? TL_FLOAT32 : types[random_integer(&p->state, 0, any ? 6 : 3)];
}

static int random_layout(problem *p) { return one_in(p, 2) ? 0 : (int)random_integer(&p->state, 0, 15); }

/* It takes the output's centre to near the image's. Whole and half steps put many positions on ties. */
static void aim(problem *p, double scale, bool on_ties)
{
    for (int i = 0; i < 3; i++) {
        double *row = p->matrix.rows[i];
        row[3] = (double)(p->size[i] - 1) / 2 + (on_ties ? 0 : random_real(&p->state, -2, 2));
        for (int j = 0; j < 3; j++) {
            row[j] = on_ties ? (i == j) * (double)random_integer(&p->state, 1, 4) / 2
                             : scale * random_real(&p->state, -0.8, 0.8);
            row[3] -= row[j] * (double)(p->output_size[j] - 1) / 2;
            p->basis.rows[i][j] = (i == j) + random_real(&p->state, -0.3, 0.3);
        }
    }
}

/* Neighbouring seeds run through every interpolation and boundary. */
static problem random_problem(uint64_t seed, placing kind, bool ties)
{
    problem p = {seed, tl_hash(seed), kind, .options = tl_sampler_defaults(), .tolerance = EXACT};
    p.options.interpolation = (tl_interpolation)(seed % 3);
    p.options.boundary = (tl_boundary)(seed / 3 % 6);
    p.options.channels = one_in(&p, 3);
    p.options.fill = one_in(&p, 2) ? 0 : 7;
    p.channels = p.options.channels ? random_integer(&p.state, 1, TL_MAX_CHANNELS) : 1;
    p.dimensions = one_in(&p, 2) ? 3 : (int)random_integer(&p.state, 1, 2);
    p.output_dimensions = kind == POINTS ? 1 : p.dimensions;
    if (one_in(&p, 5)) p.output_dimensions = (int)random_integer(&p.state, 1, 3);
    static const int64_t longest[] = {0, 900, 70, 24};
    for (int i = 0; i < 3; i++) {
        p.size[i] =
            i < p.dimensions ? random_integer(&p.state, 1, one_in(&p, 6) ? 3 : longest[p.dimensions]) : 1;
        p.output_size[i] =
            i < p.output_dimensions ? random_integer(&p.state, 1, longest[p.output_dimensions]) : 1;
        if (one_in(&p, 6)) p.options.smoothing[i] = random_real(&p.state, 0, 3);
    }
    p.type = random_type(&p);
    p.output_type = one_in(&p, 2) ? p.type : random_type(&p);
    p.layout = random_layout(&p);
    p.output_layout = random_layout(&p);
    p.coordinates = (tl_coordinates)random_integer(&p.state, 0, 2);
    aim(&p, one_in(&p, 5) ? 6 : 1, ties && one_in(&p, 4));
    return p;
}

/* Channels if the problem has them and `with_channels`, the lattice, and then `components` if any. */
static int shape_of(const problem *p, bool with_channels, int dimensions, const int64_t size[3],
                    int components, int64_t shape[TL_MAX_AXES])
{
    int axes = 0;
    if (with_channels && p->options.channels) shape[axes++] = p->channels;
    for (int i = dimensions - 1; i >= 0; i--) shape[axes++] = size[i];
    if (components) shape[axes++] = components;
    return axes;
}

static operand image_like(problem *p, tl_type type, int layout, double high)
{
    int64_t shape[TL_MAX_AXES];
    int axes = shape_of(p, true, p->dimensions, p->size, 0, shape);
    double low = type == TL_UINT8 || type == TL_UINT16 ? 0 : -high;
    return random_operand(type, axes, shape, layout, low, high, &p->state);
}

static operand output_like(problem *p, tl_type type, bool with_channels, int components, double high)
{
    int64_t shape[TL_MAX_AXES];
    int axes = shape_of(p, with_channels, p->output_dimensions, p->output_size, components, shape);
    return random_operand(type, axes, shape, p->output_layout, -high, high, &p->state);
}

static void make_vectors(problem *p)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, 1e5, -1e5};
    p->vectors = output_like(p, one_in(p, 3) ? TL_FLOAT64 : TL_FLOAT32, false, p->dimensions, 3);
    for (int64_t i = 0; i < p->vectors.count; i++) {
        double size = (double)p->size[i % p->dimensions];
        if (p->kind == POINTS)
            set_nth_value(&p->vectors.host, i,
                          p->coordinates == TL_COORDINATES_NORMALIZED ? random_real(&p->state, -1.2, 1.2)
                                                                      : random_real(&p->state, -3, size + 2));
        if (p->tolerance == EXACT && one_in(p, 300))
            set_nth_value(&p->vectors.host, i, odd[random_integer(&p->state, 0, 4)]);
    }
    share(&p->vectors);
}

static void begin(problem *p)
{
    p->range = p->type == TL_UINT8 ? 255 : 3000;
    p->image = image_like(p, p->type, p->layout, p->range);
    if (p->type != TL_UINT8 && p->type != TL_UINT16) p->range *= 2;
    if (p->kind != AFFINE) make_vectors(p);
    ASSERT_OK(tl_sampler_create(device, &p->image.tested, &p->options, &p->tested, &test_error));
    tl_sampler_options plain = p->options;
    plain.precision = TL_PRECISION_EXACT;
    plain.layout = NULL;
    ASSERT_OK(tl_sampler_create(reference, &p->image.host, &plain, &p->expected, &test_error));
}

static void end(problem *p)
{
    tl_sampler_free(p->tested);
    tl_sampler_free(p->expected);
    free_operand(&p->image);
    if (p->kind != AFFINE) free_operand(&p->vectors);
}

static const tl_array *side(const operand *array, bool tested)
{
    if (!array) return NULL;
    return tested ? &array->tested : &array->host;
}

static tl_resample_options grid_options(const problem *p, bool tested)
{
    return (tl_resample_options){sizeof(tl_resample_options), &p->matrix,
                                 p->kind == DISPLACED ? side(&p->vectors, tested) : NULL, &p->basis, NULL};
}

/* On both sides. With an `image`, it is the transpose. */
static void run(const problem *p, const operand *values, const operand *gradients, const operand *image)
{
    for (int tested = 0; tested < 2; tested++) {
        tl_sampler *plan = tested ? p->tested : p->expected;
        tl_resample_options grid = grid_options(p, tested);
        tl_sample_options at = {sizeof at, p->coordinates, &p->basis, side(gradients, tested)};
        const tl_array *points = side(&p->vectors, tested), *of = side(values, tested);
        if (p->kind == POINTS)
            ASSERT_OK(image ? tl_sample_transpose(plan, points, of, side(image, tested), &at, &test_error)
                            : tl_sample(plan, points, of, &at, &test_error));
        else
            ASSERT_OK(image ? tl_resample_transpose(plan, of, side(image, tested), &grid, &test_error)
                            : tl_resample(plan, of, &grid, &test_error));
    }
}

static void expect_close(const problem *p, operand *array, double tolerance, const char *what)
{
    double difference = largest_difference(array);
    tl_sampler_info info = tl_sampler_info_defaults();
    tl_sampler_describe(p->tested, &info);
    if (!(difference <= tolerance))
        fail_msg("seed %d: %s off by %g, not %g (%dD x %d, interpolation %d, boundary %d, %s to %s, layouts "
                 "%d and "
                 "%d, %s, %s)",
                 (int)p->seed, what, difference, tolerance, p->dimensions, (int)p->channels,
                 p->options.interpolation, p->options.boundary, tl_type_name(p->type),
                 tl_type_name(p->output_type), p->layout, p->output_layout, info.layout, info.kernel);
    free_operand(array);
}

static double largest_of(const operand *array)
{
    double largest = 0;
    for (int64_t i = 0; i < array->count; i++) largest = fmax(largest, fabs(nth_value(&array->host, i)));
    return largest;
}

/* A result on the edge between two steps of its type may take either. */
static void check_values(problem *p)
{
    operand values = output_like(p, p->output_type, true, 0, 9);
    run(p, &values, NULL, NULL);
    double step = tl_type_is_integer(p->output_type) ? 1 : 0;
    if (p->output_type == TL_FLOAT16) step = largest_of(&values) / 1024;
    bool nearest = p->options.interpolation == TL_INTERPOLATION_NEAREST;
    expect_close(p, &values, nearest ? 0 : p->tolerance * p->range + step, "values");
}

static void check_reads(problem p)
{
    begin(&p);
    check_values(&p);
    end(&p);
}

enum { SEEDS = 144 };

DEVICE_TEST(affine_maps)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) check_reads(random_problem(seed, AFFINE, true));
}

DEVICE_TEST(displacements)
{
    for (uint64_t seed = 0; seed < SEEDS / 2; seed++)
        check_reads(random_problem(1800 + seed, DISPLACED, true));
}

DEVICE_TEST(points)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) check_reads(random_problem(3600 + seed, POINTS, true));
}

static problem plain_problem(uint64_t seed, placing kind, const int64_t size[3], const int64_t output_size[3])
{
    problem p = random_problem(seed, kind, false);
    p.dimensions = 3;
    p.output_dimensions = kind == POINTS ? 1 : 3;
    p.channels = 1;
    p.layout = p.output_layout = 0;
    memcpy(p.size, size, sizeof p.size);
    memcpy(p.output_size, output_size, sizeof p.output_size);
    memset(p.options.smoothing, 0, sizeof p.options.smoothing);
    aim(&p, 1, false);
    return p;
}

/* Large enough for whole tiles to lie inside the image. */
DEVICE_TEST(many_tiles)
{
    for (uint64_t seed = 0; seed < 18; seed += 2) {
        check_reads(plain_problem(seed, AFFINE, (int64_t[]){68, 52, 44}, (int64_t[]){70, 41, 35}));
        if (seed % 4)
            check_reads(plain_problem(seed, POINTS, (int64_t[]){50, 41, 37}, (int64_t[]){30011, 1, 1}));
    }
}

/* Indices in the tens of thousands leave a float too few bits for the weights. */
DEVICE_TEST(far_from_the_origin)
{
    for (uint64_t seed = 6; seed < 9; seed++)
        for (placing kind = AFFINE; kind <= POINTS; kind++) {
            problem p = plain_problem(seed, kind, (int64_t[]){20011, 2, 2},
                                      (int64_t[]){9001, kind == POINTS ? 1 : 2, 1});
            p.matrix = (tl_affine){{{2.2137, 0.3, 0, 1.1}, {1e-4, 0.1, 0, 0}, {0, 0, 0, 0.3}}};
            check_reads(p);
        }
}

DEVICE_TEST(new_values_in_the_same_plan)
{
    for (uint64_t seed = 0; seed < 18; seed++) {
        problem p = random_problem(5400 + seed, (placing)(seed / 3 % 3), true);
        begin(&p);
        check_values(&p);
        operand old = p.image;
        p.image = image_like(&p, p.type, p.layout, 200);
        ASSERT_OK(tl_sampler_update(p.expected, &p.image.host, &test_error));
        ASSERT_OK(tl_sampler_update(p.tested, &p.image.tested, &test_error));
        check_values(&p);
        free_operand(&old);
        end(&p);
    }
}

DEVICE_TEST(gradients_at_points)
{
    for (uint64_t seed = 0; seed < SEEDS / 2; seed++) {
        problem p = random_problem(7200 + seed, POINTS, false);
        begin(&p);
        operand values = output_like(&p, TL_FLOAT32, true, 0, 9);
        operand gradients = output_like(&p, TL_FLOAT32, true, p.dimensions, 9);
        run(&p, &values, &gradients, NULL);
        double longest = (double)tl_max(p.size[0], tl_max(p.size[1], p.size[2]));
        double unit = p.coordinates == TL_COORDINATES_NORMALIZED ? longest / 2 : 1;
        expect_close(&p, &values, EXACT * p.range, "values");
        expect_close(&p, &gradients, 4 * EXACT * p.range * unit, "gradients");
        end(&p);
    }
}

DEVICE_TEST(gradients_of_maps)
{
    for (uint64_t seed = 0; seed < SEEDS / 2; seed++) {
        problem p = random_problem(9000 + seed, seed % 4 ? DISPLACED : AFFINE, false);
        begin(&p);
        operand weights = output_like(&p, TL_FLOAT32, true, 0, 1);
        operand by_vectors = output_like(&p, TL_FLOAT32, false, p.dimensions, 9);
        operand by_matrix = random_operand(TL_FLOAT64, 2, (int64_t[]){3, 4}, 0, 1, 2, &p.state);
        for (int tested = 0; tested < 2; tested++) {
            tl_resample_options grid = grid_options(&p, tested);
            ASSERT_OK(tl_resample_gradient(
                tested ? p.tested : p.expected, side(&weights, tested), side(&by_matrix, tested),
                p.kind == DISPLACED ? side(&by_vectors, tested) : NULL, &grid, &test_error));
        }
        double longest = (double)tl_max(p.output_size[0], tl_max(p.output_size[1], p.output_size[2]));
        expect_close(&p, &by_vectors, 4 * EXACT * p.range * (double)p.channels,
                     "the displacement's gradient");
        expect_close(&p, &by_matrix, 4 * EXACT * p.range * longest * sqrt((double)weights.count),
                     "the matrix's gradient");
        free_operand(&weights);
        end(&p);
    }
}

static double dot(const tl_array *a, const tl_array *b, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += nth_value(a, i) * nth_value(b, i);
    return sum;
}

DEVICE_TEST(transposes)
{
    for (uint64_t seed = 0; seed < 108; seed++) {
        problem p = random_problem(10800 + seed, (placing)(seed / 18 % 3), true);
        p.options.fill = 0;
        begin(&p);
        operand forward = output_like(&p, TL_FLOAT32, true, 0, 9),
                y = output_like(&p, TL_FLOAT32, true, 0, 1);
        operand back = image_like(&p, TL_FLOAT32, p.layout & STAYS_ON_HOST ? p.layout : 0, 9);
        run(&p, &forward, NULL, NULL);
        run(&p, &y, NULL, &back);
        fetch(&forward);
        fetch(&back);
        double typical = sqrt(dot(&forward.host, &forward.host, y.count) * dot(&y.host, &y.host, y.count) /
                              (double)y.count);
        ASSERT_NEAR(dot(&forward.tested, &y.host, y.count), dot(&p.image.host, &back.tested, back.count),
                    2e-4 * typical + EXACT * p.range);
        expect_close(&p, &back, 4 * EXACT * (largest_of(&back) + 1), "the transpose");
        free_operand(&forward);
        free_operand(&y);
        end(&p);
    }
}

/* A weight is off by up to 1/512 along each axis. */
DEVICE_TEST(texture_unit)
{
    if (device->device == TL_HOST) skip();
    for (uint64_t seed = 0; seed < 36; seed++) {
        problem p = random_problem(12600 + 3 * seed, (placing)(seed / 6 % 3), false);
        if (p.options.boundary == TL_BOUNDARY_MIRROR) continue;
        p.options.precision = TL_PRECISION_TEXTURE;
        p.options.fill = 0;
        p.tolerance = TEXTURE;
        check_reads(p);
    }
}

DEVICE_TEST(lerps)
{
    for (uint64_t seed = 0; seed < 96; seed++) {
        problem p = random_problem(14400 + seed, AFFINE, false);
        int64_t shape[3] = {random_integer(&p.state, 2, 5), random_integer(&p.state, 1, 9),
                            random_integer(&p.state, 1, seed % 8 ? 99 : 9999)};
        int layout = p.layout & STAYS_ON_HOST ? p.layout : 0;
        bool along_series = seed & 1, each = seed & 2;
        double last = along_series ? (double)shape[0] - 1 : 1;
        double at = one_in(&p, 4) ? last : random_real(&p.state, -0.2, last + 0.2);
        operand series = random_operand(p.type, 3, shape, layout, -200, 200, &p.state);
        operand a = random_operand(p.type, 2, shape + 1, layout, -200, 200, &p.state);
        operand b = random_operand(p.type, 2, shape + 1, layout, -200, 200, &p.state);
        operand weights = random_operand(TL_FLOAT32, 2, shape + 1, layout, -0.2, last + 0.2, &p.state);
        operand output = random_operand(p.output_type, 2, shape + 1, layout, 0, 9, &p.state);
        for (int tested = 0; tested < 2; tested++) {
            tl_context *context = tested ? device : reference;
            const tl_array *at_each = each ? side(&weights, tested) : NULL, *to = side(&output, tested);
            ASSERT_OK(
                along_series
                    ? tl_lerp_series(context, side(&series, tested), at, at_each, to, &test_error)
                    : tl_lerp(context, side(&a, tested), side(&b, tested), at, at_each, to, &test_error));
        }
        double step = p.output_type == TL_FLOAT16 ? 0.25 : tl_type_is_integer(p.output_type);
        ASSERT_NEAR(largest_difference(&output), 0, !each && at == last ? 0 : step + 1e-4);
        operand *all[] = {&series, &a, &b, &weights, &output, NULL};
        for (size_t i = 0; all[i]; i++) free_operand(all[i]);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(affine_maps),
        cmocka_unit_test(displacements),
        cmocka_unit_test(points),
        cmocka_unit_test(many_tiles),
        cmocka_unit_test(far_from_the_origin),
        cmocka_unit_test(new_values_in_the_same_plan),
        cmocka_unit_test(gradients_at_points),
        cmocka_unit_test(gradients_of_maps),
        cmocka_unit_test(transposes),
        cmocka_unit_test(texture_unit),
        cmocka_unit_test(lerps),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
