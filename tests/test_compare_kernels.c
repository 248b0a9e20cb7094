/* The sums of a registration's metric, on seeded random volumes, points and maps. */
#include "support/devices.h"

#include "backend/comparing.h"

#include <stdlib.h>

enum { CELLS = TL_MOST_BINS * TL_MOST_BINS, MOST_PARTS = 9 };

typedef struct outputs {
    double sums[MOST_PARTS][TL_SUM_COUNT];
    int64_t histogram[CELLS];
} outputs;

/* The slope jumps at a face, so there the last bit of a position would decide it. */
static bool is_near_a_face(const tl_affine *map, const float at[3])
{
    for (int i = 0; i < 3; i++)
        if (fabs(remainder(tl_linear_form(map->rows[i], at[0], at[1], at[2]), 1)) < 1e-2) return true;
    return false;
}

/* On the host, for free_job. Some points lie outside, and some voxels are NaN. */
static tl_comparing random_job(tl_comparison kind, uint64_t seed, int64_t count)
{
    uint64_t *state = &seed;
    tl_comparing job = {.kind = kind, .count = count, .parts = random_integer(state, 1, MOST_PARTS)};
    job.bins = (int)random_integer(state, 4, TL_MOST_BINS);
    for (int i = 0; i < 3; i++) {
        job.size[i] = random_integer(state, 2, 24);
        for (int j = 0; j < 3; j++) job.map.rows[i][j] = random_real(state, -0.5, 0.5) * (double)job.size[i];
        job.map.rows[i][3] = random_real(state, 0.3, 0.6) * (double)(job.size[i] - 1);
    }
    const int64_t voxels = tl_element_count(job.size);
    float *volume = new_noise(voxels, seed), *points = new_floats(4 * count);
    for (int64_t i = 0; i < voxels / 100; i++) volume[random_integer(state, 0, voxels - 1)] = NAN;
    for (int64_t i = 0; i < count; i++) {
        float at[3];
        do {
            for (int k = 0; k < 3; k++) points[k * count + i] = at[k] = (float)random_real(state, -1, 1);
        } while (is_near_a_face(&job.map, at));
        points[3 * count + i] = kind == TL_COMPARE_MOMENTS ? (float)random_real(state, -1, 2)
                                                           : (float)random_integer(state, 0, job.bins - 1);
    }
    job.offset = -0.7F;
    job.scale = kind == TL_COMPARE_MOMENTS ? 1.5F : 0.7F * (float)job.bins;
    float *scores = new_noise(CELLS, seed + 1);
    for (int64_t row = 0; row < job.bins;
         row++) { /* level ends, so that the clamp makes no jump in the slope */
        float *first = scores + row * job.bins, *last = first + job.bins - 1;
        first[0] = first[2];
        last[0] = last[-2];
    }
    job.volume = volume;
    job.points = points;
    job.scores = scores;
    return job;
}

static void free_job(tl_comparing *job)
{
    free((void *)job->volume);
    free((void *)job->points);
    free((void *)job->scores);
}

static outputs run_on_reference(tl_comparing job)
{
    outputs found = {0};
    job.sums = found.sums[0];
    job.histogram = found.histogram;
    ASSERT_OK(reference->backend->compare(reference, &job, &test_error));
    return found;
}

/* What the kernel should write starts as rubbish. */
static outputs run_on_device(tl_comparing job)
{
    outputs found = {0};
    if (job.kind == TL_COMPARE_HISTOGRAM)
        memset(found.histogram, 0x55, sizeof *found.histogram * (size_t)job.bins * (size_t)job.bins);
    else
        memset(found.sums, 0xFF, sizeof *found.sums * (size_t)job.parts);
    job.volume = copy_to_device(job.volume, 4 * tl_element_count(job.size));
    job.points = copy_to_device(job.points, 16 * job.count);
    job.scores = copy_to_device(job.scores, (int64_t)4 * job.bins * job.bins);
    job.sums = copy_to_device(found.sums, sizeof found.sums);
    job.histogram = copy_to_device(found.histogram, sizeof found.histogram);
    ASSERT_OK(device->backend->compare(device, &job, &test_error));
    move_to_host(found.sums, job.sums, sizeof found.sums);
    move_to_host(found.histogram, job.histogram, sizeof found.histogram);
    release_on_device(job.volume);
    release_on_device(job.points);
    release_on_device(job.scores);
    return found;
}

static void check(tl_comparison kind)
{
    const int64_t counts[] = {1, 5, 16, 17, 100, 513, 1000, 4099, 10000, 60000};
    for (uint64_t seed = 0; seed < 3 * TL_COUNT_OF(counts); seed++) {
        tl_comparing job = random_job(kind, seed, counts[seed % TL_COUNT_OF(counts)]);
        const outputs expected = run_on_reference(job), found = run_on_device(job),
                      again = run_on_device(job);
        assert_memory_equal(&found, &again, sizeof found);
        const double root = sqrt((double)job.count);
        for (int part = 0; part < MOST_PARTS; part++)
            for (int i = 0; i < TL_SUM_COUNT; i++)
                ASSERT_NEAR(found.sums[part][i], expected.sums[part][i],
                            1e-5 * (fabs(expected.sums[part][i]) + root * job.scale * job.scale));
        for (int i = 0; i < CELLS; i++)
            ASSERT_NEAR((double)(found.histogram[i] - expected.histogram[i]) / TL_HISTOGRAM_UNIT, 0,
                        1e-4 * root);
        free_job(&job);
    }
}

DEVICE_TEST(moments_match_the_reference) { check(TL_COMPARE_MOMENTS); }
DEVICE_TEST(histograms_match_the_reference) { check(TL_COMPARE_HISTOGRAM); }
DEVICE_TEST(slopes_of_scores_match_the_reference) { check(TL_COMPARE_SCORES); }

/* The sums of m, f m and m m / 2, or the histogram's total score. */
static void totals_of(tl_comparing job, int entry, double change, double totals[3])
{
    job.map.rows[entry / 4][entry % 4] += change;
    if (job.kind == TL_COMPARE_SCORES) job.kind = TL_COMPARE_HISTOGRAM;
    const outputs found = run_on_reference(job);
    totals[0] = found.sums[0][TL_SUM_M];
    totals[1] = found.sums[0][TL_SUM_FM];
    totals[2] = found.sums[0][TL_SUM_MM] / 2;
    for (int i = 0; i < CELLS; i++)
        totals[0] += (double)found.histogram[i] * job.scores[i] / TL_HISTOGRAM_UNIT;
}

DEVICE_TEST(slopes_are_the_derivatives_of_the_sums)
{
    const double step = 2e-3;
    for (uint64_t seed = 0; seed < 4; seed++) {
        tl_comparing job = random_job(seed % 2 ? TL_COMPARE_SCORES : TL_COMPARE_MOMENTS, seed, 2000);
        job.parts = 1;
        const outputs found = run_on_device(job);
        for (int entry = 0; entry < 12; entry++) {
            double above[3], below[3];
            totals_of(job, entry, step, above);
            totals_of(job, entry, -step, below);
            for (int i = 0; i < 3; i++)
                ASSERT_NEAR(found.sums[0][TL_SUM_J + 12 * i + entry], (above[i] - below[i]) / (2 * step),
                            seed % 2 ? 0.05 * job.scale : 1e-3);
        }
        free_job(&job);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(moments_match_the_reference),
                                       cmocka_unit_test(histograms_match_the_reference),
                                       cmocka_unit_test(slopes_of_scores_match_the_reference),
                                       cmocka_unit_test(slopes_are_the_derivatives_of_the_sums)};
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
