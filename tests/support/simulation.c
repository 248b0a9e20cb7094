#include "support/simulation.h"

#include <stdlib.h>

enum { MOST_ELLIPSOIDS = 24, FIELD_FRAMES = 10, DARK = 100 };

recipe random_recipe(uint64_t seed, turn kind, int64_t rows, int64_t columns)
{
    recipe made = {.seed = tl_hash(seed), .range = 360, .ellipsoids = MOST_ELLIPSOIDS, .photons = 2e4};
    uint64_t *state = &made.seed;
    bool cone = kind >= CONE_FULL, offset = kind == PARALLEL_OFFSET || kind == CONE_OFFSET;
    double width = (double)columns;
    int64_t views = random_integer(state, columns * 3 / 4, columns);
    made.scan = cone ? cone_beam(views, rows, columns) : parallel_beam(views, rows, columns);
    if (cone) {
        made.scan.source_to_axis = width * random_real(state, 1.5, 5);
        made.scan.source_to_detector = 1.5 * made.scan.source_to_axis;
    }
    double shift = width * (offset ? random_real(state, 0.25, 0.4) : random_real(state, 0, 0.08));
    made.scan.axis_column = (width - 1) / 2 + (random_integer(state, 0, 1) ? shift : -shift);
    made.scan.central_row = (double)(rows - 1) * random_real(state, 0.4, 0.6);
    if (rows > 1) made.scan.roll_degrees = random_real(state, -1.5, 1.5);
    if (kind == PARALLEL_HALF) made.range = 180;
    if (kind == PARALLEL_HALF_WITH_END) made.range = 180 * (double)views / (double)(views - 1);
    if (kind == CONE_SHORT) made.range = 182 + 2 * tl_degrees(atan(width / 2 / made.scan.source_to_axis));
    if (random_integer(state, 0, 1)) made.range = -made.range;
    made.start = random_real(state, -180, 180);
    made.shuffled = random_integer(state, 0, 2) == 0;
    made.radius = 0.9 * (width / 2 + (offset ? shift : -shift));
    made.height = (double)rows;
    return made;
}

static tl_array new_frames(int64_t frames, const tl_scan_options *scan)
{
    return tl_host_array(new_floats(frames * scan->rows * scan->columns), TL_FLOAT32, frames, scan->rows,
                         scan->columns);
}

/* A body with holes and grains at random places, so that nothing about it is symmetric. */
static void project_object(tl_context *context, recipe *from, const tl_scan *scan, const tl_array *integrals)
{
    uint64_t *state = &from->seed;
    double size = from->radius, value = 0.6 / size;
    tl_ellipsoid parts[MOST_ELLIPSOIDS] = {{value,
                                            {0.1 * size, -0.06 * size, 0},
                                            {0.85 * size, 0.65 * size, 2 * size},
                                            random_real(state, 0, 180)}};
    for (int64_t i = 1; i < from->ellipsoids; i++) {
        double distance = 0.6 * size * sqrt(random_real(state, 0, 1)), angle = random_real(state, 0, 7);
        parts[i] = (tl_ellipsoid){
            value * random_real(state, -1, 3),
            {distance * cos(angle), distance * sin(angle), from->height * random_real(state, -0.5, 0.5)},
            .degrees = random_real(state, 0, 180)};
        for (int axis = 0; axis < 3; axis++) parts[i].radii[axis] = size * random_real(state, 0.05, 0.25);
        double z = from->height * ((double)i / (double)from->ellipsoids - 0.5), wound = 2 * z / size;
        if (from->screw)
            parts[i] = (tl_ellipsoid){value,
                                      {0.5 * size * cos(wound), 0.5 * size * sin(wound), z},
                                      {0.2 * size, 0.2 * size, 0.2 * size},
                                      0};
    }
    if (from->ellipsoids > 0)
        ASSERT_OK(tl_phantom_project(context, parts, from->ellipsoids, scan, integrals, &test_error));
}

void change_column(const tl_array *frames, int64_t column, double gain, double offset)
{
    float *values = frames->data;
    for (int64_t i = column; i < tl_element_count(frames->shape); i += frames->shape[2])
        values[i] = (float)(gain * values[i] + offset);
}

simulation simulate(tl_context *context, recipe from)
{
    tl_scan_options options = from.scan;
    double *degrees = test_calloc((size_t)options.views, sizeof *degrees);
    for (int64_t k = 0; k < options.views; k++) {
        int64_t place = from.shuffled ? random_integer(&from.seed, 0, k) : k;
        degrees[k] = degrees[place];
        degrees[place] = from.start + (double)k * from.range / (double)options.views;
    }
    options.degrees = degrees;
    simulation made = {.counts = new_frames(options.views, &options),
                       .flats = new_frames(FIELD_FRAMES, &options),
                       .darks = new_frames(1, &options)};
    ASSERT_OK(tl_scan_create(&options, &made.truth, &test_error));
    options.axis_column = TL_UNSET;
    options.roll_degrees = 0;
    ASSERT_OK(tl_scan_create(&options, &made.unknown, &test_error));
    test_free(degrees);

    project_object(context, &from, made.truth, &made.counts);
    for (int64_t column = 0; column < options.columns; column++) {
        change_column(&made.darks, column, 0, DARK);
        if (from.rings > 0)
            change_column(&made.counts, column, 1, from.rings * random_real(&from.seed, -1, 1));
    }
    ASSERT_OK(tl_phantom_expose(context, from.photons, DARK, from.seed, &made.counts, &test_error));
    ASSERT_OK(tl_phantom_expose(context, from.photons, DARK, from.seed + 1, &made.flats, &test_error));
    return made;
}

void free_simulation(simulation *scan)
{
    tl_scan_free(scan->truth);
    tl_scan_free(scan->unknown);
    free(scan->counts.data);
    free(scan->flats.data);
    free(scan->darks.data);
}
