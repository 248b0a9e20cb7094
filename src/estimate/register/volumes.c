/* Registers a volume to a volume. The pyramids and the points are made on the host, and the metric is summed
 * on the device. */
#include "core/memory.h"
#include "estimate/register/metrics.h"
#include "estimate/register/mirror.h"
#include "estimate/register/points.h"
#include "estimate/register/search.h"

#include <stdlib.h>

enum {
    COARSE_POINTS = 1 << 14,

    FEWEST_POINTS = 256,
    FEWEST_JUDGED_VOXELS = 48 * 48 * 48,
    THINNEST_COARSE_OVERLAP = 3,
    POINTS_TO_A_TASK = 1024,
    POINTS_TO_A_REGION = 8, /* at least */
    GAUGES = 256
};

static const int64_t FINE_POINTS[] = {
    [TL_QUICK] = 1 << 16, [TL_POLISHING] = 1 << 18, [TL_THOROUGH] = 1 << 20};

typedef struct volume_pair {
    tl_context *context;
    tl_metric metric;
    tl_search search;
    tl_pyramid moving, fixed;
    int finest; /* the level of the pyramids at which the search ends */
    tl_points points;
    const tl_scaled_image *loaded; /* the level of `moving` that is on the device */
    tl_comparing job;
    struct {
        tl_mirror volume, points, sums, histogram, scores;
    } mirrors;
    double sums[TL_MOST_PARTS][TL_SUM_COUNT];
    int64_t histogram[TL_MOST_BINS * TL_MOST_BINS];
    float scores[TL_MOST_BINS * TL_MOST_BINS];
} volume_pair;

static tl_status compare(volume_pair *self, tl_comparison kind, tl_error *error)
{
    tl_comparing *job = &self->job;
    const bool counts = kind == TL_COMPARE_HISTOGRAM;
    tl_mirror *output = counts ? &self->mirrors.histogram : &self->mirrors.sums;
    TL_TRY(tl_mirror_hold(self->context, output,
                          counts ? tl_host_array(self->histogram, TL_INT64, 1, job->bins, job->bins)
                                 : tl_host_array(self->sums, TL_FLOAT64, 1, job->parts, TL_SUM_COUNT),
                          error));
    job->kind = kind;
    job->histogram = self->mirrors.histogram.device.data;
    job->sums = self->mirrors.sums.device.data;
    tl_context_enter(self->context);
    const tl_status status = self->context->backend->compare(self->context, job, error);
    tl_context_leave(self->context);
    return status == TL_OK ? tl_mirror_download(self->context, output, error) : status;
}

/* `factors` weigh the sums of J, f J and m J. A motion acts before the map, whose transpose leads back to it.
 */
static void gather_gradients(const volume_pair *self, const double factors[3], tl_similarity *similarity)
{
    similarity->parts = (int)self->job.parts;
    for (int part = 0; part < similarity->parts; part++) {
        const double *sums = self->sums[part];
        tl_affine gradient = {0};
        for (int i = 0; i < 12; i++) {
            const double by_map = factors[0] * sums[TL_SUM_J + i] + factors[1] * sums[TL_SUM_FJ + i] +
                                  factors[2] * sums[TL_SUM_MJ + i];
            for (int row = 0; row < 3; row++)
                gradient.rows[row][i % 4] += self->job.map.rows[i / 4][row] * by_map;
        }
        similarity->gradients[part] = gradient;
    }
}

static tl_status measure_correlation(volume_pair *self, tl_similarity *similarity, tl_error *error)
{
    TL_TRY(compare(self, TL_COMPARE_MOMENTS, error));
    double moments[TL_SUM_J] = {0};
    for (int64_t part = 0; part < self->job.parts; part++)
        for (int i = 0; i < TL_SUM_J; i++) moments[i] += self->sums[part][i];
    const tl_correlation correlation = tl_correlate(moments);
    similarity->value = correlation.value;
    gather_gradients(self, (double[]){correlation.constant, correlation.by_f, correlation.by_m}, similarity);
    return TL_OK;
}

/* A point's pull depends on the whole histogram, so the gradient takes a second pass. */
static tl_status measure_information(volume_pair *self, tl_detail detail, tl_similarity *similarity,
                                     tl_error *error)
{
    const int bins = self->job.bins;
    TL_TRY(compare(self, TL_COMPARE_HISTOGRAM, error));
    similarity->value = tl_mutual_information(self->histogram, bins, self->scores);
    if (detail == TL_VALUE_ALONE) return TL_OK;
    TL_TRY(tl_mirror_upload(self->context, &self->mirrors.scores,
                            tl_host_array(self->scores, TL_FLOAT32, 1, bins, bins), error));
    self->job.scores = self->mirrors.scores.device.data;
    TL_TRY(compare(self, TL_COMPARE_SCORES, error));
    gather_gradients(self, (double[]){1, 0, 0}, similarity);
    return TL_OK;
}

static tl_status measure(void *argument, const tl_affine *transform, tl_detail detail,
                         tl_similarity *similarity, tl_error *error)
{
    volume_pair *self = argument;
    const tl_affine to_index = tl_affine_inverse(&self->loaded->placement);
    tl_comparing *job = &self->job;
    job->map = tl_affine_after(&to_index, transform);
    tl_affine_set_column(&job->map, 3, tl_affine_point(&job->map, self->points.centre));
    job->parts = tl_clamp(job->count / (detail == TL_IN_PARTS ? POINTS_TO_A_REGION : POINTS_TO_A_TASK), 1,
                          TL_MOST_PARTS);
    return self->metric == TL_METRIC_CORRELATION ? measure_correlation(self, similarity, error)
                                                 : measure_information(self, detail, similarity, error);
}

static bool find_motions(const tl_points *points, const tl_scaled_image *fixed, tl_transform_model model,
                         tl_motions *motions)
{
    const tl_affine to_voxels = tl_affine_inverse(&fixed->placement);
    tl_gauge gauges[GAUGES];
    for (int i = 0; i < GAUGES; i++) {
        const float *column = points->columns + tl_hash((uint64_t)i) % (uint64_t)points->count;
        gauges[i] = (tl_gauge){{column[0], column[points->count], column[2 * points->count]}, to_voxels};
    }
    return tl_find_motions(model, points->centre, gauges, GAUGES, motions);
}

/* Brings both images' values to the metric's scale. False if one is constant. */
static bool scale_values(volume_pair *self)
{
    const int64_t count = self->points.count;
    const int bins = self->job.bins = tl_bins_for(count);
    const bool binned = self->metric == TL_METRIC_MUTUAL_INFORMATION;
    float *f = self->points.columns + 3 * count, *m = f + count;
    const tl_value_map fixed = binned ? tl_map_values(f, count, 0, bins) : tl_centre_values(f, count),
                       moving = binned ? tl_map_values(m, count, 1, bins - 2) : tl_centre_values(m, count);
    for (int64_t i = 0; i < count; i++) f[i] = binned ? tl_bin_of(fixed, f[i], bins) : tl_mapped(fixed, f[i]);
    self->job.offset = moving.offset;
    self->job.scale = moving.scale;
    return fixed.scale > 0 && moving.scale > 0;
}

static tl_status load(volume_pair *self, const tl_scaled_image *moving, tl_error *error)
{
    if (moving != self->loaded)
        TL_TRY(tl_mirror_upload(self->context, &self->mirrors.volume, tl_array_of_scaled(moving), error));
    self->loaded = moving;
    TL_TRY(tl_mirror_upload(self->context, &self->mirrors.points,
                            tl_host_array(self->points.columns, TL_FLOAT32, 1, 4, self->points.count),
                            error));
    memcpy(self->job.size, moving->size, sizeof moving->size);
    self->job.volume = self->mirrors.volume.device.data;
    self->job.points = self->mirrors.points.device.data;
    self->job.count = self->points.count;
    return TL_OK;
}

static tl_status prepare(void *argument, tl_visit visit, tl_objective *objective, tl_registration *result,
                         tl_error *error)
{
    volume_pair *self = argument;
    const tl_scaled_image *moving = &self->moving.levels[self->finest + visit.level],
                          *fixed = &self->fixed.levels[self->finest + visit.level];
    const tl_points *points = &self->points;
    const int64_t wanted = visit.level > 0 ? COARSE_POINTS : FINE_POINTS[visit.effort];
    TL_TRY(
        tl_pick_points(self->context->pool, moving, fixed, &result->transform, wanted, &self->points, error));
    result->overlap = points->voxels / (double)tl_element_count(fixed->size);
    self->search.has_more_data = points->voxels > 1.25 * (double)points->count;
    objective->measure = measure;
    objective->self = self;
    if (points->count < FEWEST_POINTS || (visit.level > 0 && points->thickness < THINNEST_COARSE_OVERLAP) ||
        !find_motions(points, fixed, visit.model, &objective->motions))
        result->verdict = TL_VERDICT_NO_OVERLAP;
    else if (!scale_values(self))
        result->verdict = TL_VERDICT_NO_CONTRAST;
    return result->verdict == TL_VERDICT_REGISTERED ? load(self, moving, error) : TL_OK;
}

static tl_status run(volume_pair *self, const tl_placed_volume *moving, const tl_placed_volume *fixed,
                     const tl_register_options *options, tl_registration *result, tl_error *error)
{
    TL_TRY(tl_pyramid_begin(self->context, moving, TL_SAMPLED_VOLUME, "the moving volume", &self->moving,
                            error));
    TL_TRY(
        tl_pyramid_begin(self->context, fixed, TL_SAMPLED_VOLUME, "the fixed volume", &self->fixed, error));
    TL_TRY(tl_pyramids_grow(self->context, &self->moving, &self->fixed, &self->finest, error));
    self->search =
        (tl_search){prepare,
                    self,
                    self->fixed.count - self->finest,
                    tl_levels_with(&self->fixed, self->finest, FEWEST_JUDGED_VOXELS),
                    false,
                    tl_moved(tl_middle_of(self->moving.levels), -1, tl_middle_of(self->fixed.levels))};
    return tl_run_search(&self->search, options, result, error);
}

tl_status tl_register(tl_context *context, const tl_placed_volume *moving, const tl_placed_volume *fixed,
                      const tl_register_options *options, tl_registration *result, tl_error *error)
{
    tl_register_options ours;
    TL_TRY(tl_import_register_options(context, options, result, &ours, error));
    volume_pair *self = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->context = context;
    self->metric = ours.metric;
    const tl_status status = run(self, moving, fixed, &ours, result, error);
    tl_mirror *const mirrors[] = {&self->mirrors.volume,    &self->mirrors.points, &self->mirrors.sums,
                                  &self->mirrors.histogram, &self->mirrors.scores, NULL};
    for (int i = 0; mirrors[i]; i++) tl_mirror_free(context, mirrors[i]);
    free(self->points.columns);
    tl_pyramid_free(&self->moving);
    tl_pyramid_free(&self->fixed);
    free(self);
    return status;
}
