/* Projections by poses and by views against a projector, and their derivatives against differences. */
#include "geometry/affine.h"
#include "geometry/pose.h"
#include "support/devices.h"
#include "support/geometries.h"

#include <stdlib.h>

enum { POSES = 3, ROWS = 19, COLUMNS = 21, PIXELS = ROWS * COLUMNS, SEEDS = 6 };

static const tl_grid GRID = {{17, 14, 11}, {1, 1.2, 1.7}, {1, -2, 0.5}};

typedef struct trial {
    tl_scan *camera;
    float *volume;
    int numbers;
    double poses[POSES * TL_POSE_MATRIX];
    bool are_views; /* and not poses */
} trial;

static trial new_trial(uint64_t seed, double source_to_axis)
{
    tl_scan_options options = tl_scan_defaults();
    options.beam = seed % 3 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
    options.curved = seed % 3 == 2;
    options.views = 1;
    options.rows = ROWS;
    options.columns = COLUMNS;
    options.pixel[0] = options.pixel[1] = 1.5;
    options.source_to_axis = source_to_axis;
    options.source_to_detector = source_to_axis + 30;
    trial made = {even_scan(options, 20, 360),
                  new_noise(tl_element_count(GRID.size), seed),
                  seed % 2 ? TL_POSE_MATRIX : TL_POSE_ANGLES,
                  {0},
                  false};
    for (int64_t index = 0; index < POSES; index++) {
        double angles[TL_POSE_ANGLES];
        for (int i = 0; i < TL_POSE_ANGLES; i++) angles[i] = random_real(&seed, -1, 1) * (i < 3 ? 180 : 4);
        const tl_affine matrix = tl_pose_matrix(angles, TL_POSE_ANGLES);
        memcpy(made.poses + index * made.numbers,
               made.numbers == TL_POSE_MATRIX ? (const void *)&matrix : angles,
               (size_t)made.numbers * sizeof *angles);
    }
    return made;
}

/* The views of those poses, with steps that are neither square nor at right angles. */
static trial new_views(uint64_t seed, double source_to_axis)
{
    trial made = new_trial(seed, source_to_axis);
    tl_scan *posed = NULL;
    ASSERT_OK(
        tl_scan_from_poses(made.camera, GRID.centre, made.poses, POSES, made.numbers, &posed, &test_error));
    memcpy(made.poses, posed->views, sizeof made.poses);
    tl_scan_free(posed);
    made.numbers = 12;
    made.are_views = true;
    for (int i = 0; i < POSES * 12 && !made.camera->options.curved; i++)
        made.poses[i] += random_real(&seed, -0.1, 0.1);
    return made;
}

static void free_trial(trial *self)
{
    tl_scan_free(self->camera);
    free(self->volume);
}

static tl_array on_device(const void *values, tl_type type, int64_t frames, int64_t rows, int64_t columns)
{
    return tl_contiguous_array(copy_to_device(values, frames * rows * columns * (int64_t)tl_type_size(type)),
                               type, device->device, (int64_t[]){frames, rows, columns});
}

/* Without `gradients` it fills `pixels`, and any `jacobians`. With them, the pixels are the weights. */
static void apply(const trial *self, float *pixels, double *gradients, float *jacobians)
{
    tl_array volume = on_device(self->volume, TL_FLOAT32, GRID.size[2], GRID.size[1], GRID.size[0]),
             poses = on_device(self->poses, TL_FLOAT64, 1, POSES, self->numbers),
             images = on_device(pixels, TL_FLOAT32, POSES, ROWS, COLUMNS);
    tl_scene scene = tl_scene_defaults();
    scene.camera = self->camera;
    scene.volume = &volume;
    scene.placement = tl_placement_of_grid(&GRID);
    const int64_t numbers = (int64_t)POSES * self->numbers;
    if (gradients) {
        tl_array results = on_device(self->poses, TL_FLOAT64, 1, POSES, self->numbers);
        ASSERT_OK((self->are_views ? tl_view_gradients : tl_pose_gradients)(device, &scene, &poses, &images,
                                                                            &results, &test_error));
        move_to_host(gradients, results.data, (int64_t)sizeof *gradients * numbers);
    } else if (jacobians) {
        tl_array results = on_device(jacobians, TL_FLOAT32, numbers, ROWS, COLUMNS);
        ASSERT_OK((self->are_views ? tl_view_jacobians : tl_pose_jacobians)(device, &scene, &poses, &images,
                                                                            &results, &test_error));
        move_to_host(jacobians, results.data, (int64_t)sizeof *jacobians * numbers * PIXELS);
    } else {
        ASSERT_OK((self->are_views ? tl_project_views : tl_project_poses)(device, &scene, &poses, &images,
                                                                          &test_error));
    }
    move_to_host(pixels, images.data, (int64_t)sizeof *pixels * POSES * PIXELS);
    release_on_device(volume.data);
    release_on_device(poses.data);
}

static tl_scan *scan_of(const trial *self)
{
    tl_scan *scan = NULL;
    if (self->are_views)
        ASSERT_OK(tl_scan_with_views(self->camera, (const tl_view *)self->poses, POSES, &scan, &test_error));
    else
        ASSERT_OK(tl_scan_from_poses(self->camera, GRID.centre, self->poses, POSES, self->numbers, &scan,
                                     &test_error));
    return scan;
}

DEVICE_TEST(radiographs_are_the_reference_projectors)
{
    for (uint64_t seed = 0; seed < (uint64_t)2 * SEEDS; seed++) {
        trial self = (seed < SEEDS ? new_trial : new_views)(seed, 60);
        float got[POSES * PIXELS] = {0}, expected[POSES * PIXELS];
        apply(&self, got, NULL, NULL);
        tl_scan *scan = scan_of(&self);
        tl_projector *plan = NULL;
        tl_projector_options joseph = tl_projector_defaults();
        joseph.model = TL_MODEL_JOSEPH;
        tl_array volume = tl_host_array(self.volume, TL_FLOAT32, GRID.size[2], GRID.size[1], GRID.size[0]),
                 images = tl_host_array(expected, TL_FLOAT32, POSES, ROWS, COLUMNS);
        ASSERT_OK(tl_projector_create(reference, scan, &GRID, &joseph, &plan, &test_error));
        ASSERT_OK(tl_project(plan, &volume, &images, NULL, &test_error));
        ASSERT_NEAR(relative_error(got, expected, TL_COUNT_OF(got)), 0, 1e-5);
        tl_projector_free(plan);
        tl_scan_free(scan);
        free_trial(&self);
    }
}

/* Away from the faces, a smooth volume keeps the kinks of linear interpolation out of the differences. */
static void fill_smoothly(float *volume)
{
    for (int64_t i = 0; i < tl_element_count(GRID.size); i++) {
        const int64_t at[] = {i % GRID.size[0], i / GRID.size[0] % GRID.size[1],
                              i / GRID.size[0] / GRID.size[1]};
        volume[i] = 1;
        for (int axis = 0; axis < 3; axis++)
            volume[i] *= (float)pow(sin(TL_PI * (double)at[axis] / (double)(GRID.size[axis] - 1)), 2);
    }
}

/* Poses and views, each from a source outside the volume and from one inside. */
static trial any_trial(uint64_t seed)
{
    return (seed < (uint64_t)2 * SEEDS ? new_trial : new_views)(seed, seed / SEEDS % 2 ? 3 : 60);
}

/* Roughly how far a ray moves. */
static double voxels_per_unit_of(const trial *self, int i)
{
    if (self->are_views) return i % 12 < 6 ? 1 : 5;
    return self->numbers == TL_POSE_MATRIX ? (i % 4 < 3 ? 10 : 1) : (i % 6 < 3 ? 0.2 : 1);
}

DEVICE_TEST(gradients_match_central_differences)
{
    for (uint64_t seed = 0; seed < (uint64_t)4 * SEEDS; seed++) {
        trial self = any_trial(seed);
        fill_smoothly(self.volume);
        float *weights = new_noise((int64_t)POSES * PIXELS, seed + 1), pixels[POSES * PIXELS] = {0};
        float got[POSES * TL_POSE_MATRIX] = {0}, expected[POSES * TL_POSE_MATRIX] = {0};
        double gradients[POSES * TL_POSE_MATRIX];
        apply(&self, weights, gradients, NULL);
        for (int i = 0; i < POSES * self.numbers; i++) {
            const double voxels_per_unit = voxels_per_unit_of(&self, i), step = 1e-3 / voxels_per_unit;
            double difference = 0;
            for (int side = -1; side <= 1; side += 2) {
                trial moved = self;
                moved.poses[i] += side * step;
                apply(&moved, pixels, NULL, NULL);
                for (int pixel = i / self.numbers * PIXELS, left = PIXELS; left > 0; pixel++, left--)
                    difference += side * (double)weights[pixel] * pixels[pixel];
            }
            expected[i] = (float)(difference / (2 * step) / voxels_per_unit);
            got[i] = (float)(gradients[i] / voxels_per_unit);
        }
        ASSERT_NEAR(relative_error(got, expected, TL_COUNT_OF(got)), 0, 1e-2);
        free(weights);
        free_trial(&self);
    }
}

DEVICE_TEST(jacobians_sum_to_the_gradients_of_the_reference)
{
    for (uint64_t seed = 0; seed < (uint64_t)4 * SEEDS; seed++) {
        trial self = any_trial(seed);
        float *weights = new_noise((int64_t)POSES * PIXELS, seed + 1),
              *jacobians = new_noise((int64_t)POSES * TL_POSE_MATRIX * PIXELS, seed);
        float pixels[2][POSES * PIXELS] = {0}, found[3][POSES * TL_POSE_MATRIX] = {0};
        double gradients[2][POSES * TL_POSE_MATRIX];
        apply(&self, pixels[0], NULL, jacobians);
        apply(&self, weights, gradients[0], NULL);
        tl_context *own = device;
        device = reference;
        apply(&self, pixels[1], NULL, NULL);
        apply(&self, weights, gradients[1], NULL);
        device = own;
        for (int i = 0; i < POSES * self.numbers; i++) {
            double sum = 0;
            for (int pixel = 0; pixel < PIXELS; pixel++)
                sum += (double)weights[i / self.numbers * PIXELS + pixel] * jacobians[i * PIXELS + pixel];
            const double each[] = {sum, gradients[0][i], gradients[1][i]};
            for (int way = 0; way < 3; way++)
                found[way][i] = (float)(each[way] / voxels_per_unit_of(&self, i));
        }
        ASSERT_NEAR(relative_error(pixels[0], pixels[1], TL_COUNT_OF(pixels[0])), 0, 1e-6);
        for (int way = 0; way < 2; way++)
            ASSERT_NEAR(relative_error(found[way], found[2], TL_COUNT_OF(found[2])), 0, 1e-5);
        free(weights);
        free(jacobians);
        free_trial(&self);
    }
}

DEVICE_TEST(a_pose_that_is_not_finite_spoils_only_its_own_radiograph)
{
    trial self = new_trial(0, 60);
    self.poses[1] = NAN;
    self.poses[TL_POSE_ANGLES + 3] = 1e200;
    float pixels[POSES * PIXELS] = {0};
    apply(&self, pixels, NULL, NULL);
    for (int i = 0; i < POSES * PIXELS; i++) assert_int_equal(isnan(pixels[i]) != 0, i < PIXELS);
    free_trial(&self);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(radiographs_are_the_reference_projectors),
        cmocka_unit_test(gradients_match_central_differences),
        cmocka_unit_test(jacobians_sum_to_the_gradients_of_the_reference),
        cmocka_unit_test(a_pose_that_is_not_finite_spoils_only_its_own_radiograph),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
