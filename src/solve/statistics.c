#include "solve/statistics.h"

#include "core/memory.h"
#include "core/order.h"
#include "solve/transfer.h"

#include <stdlib.h>

enum { BENDS_IN_VIEW = 2048 };

/* A row or column sees the object if its mean passes this share of the highest, and what noise would give. */
static const double FAINTEST_SHARE = 0.005, DEVIATIONS = 4;

typedef struct scratch {
    tl_buffer data, weights;
    double *bends;       /* second differences along the rows, in which the object's share is small */
    double *profiles[2]; /* for each view: the mean of each column, and of each row */
    int64_t bend_count;
} scratch;

/* Air is left out of the noise, since a simulation's may have none. */
static void measure_view(const tl_array *frame, const float *weights, int64_t place, scratch *work)
{
    const int64_t rows = frame->shape[1], columns = frame->shape[2], pixels = rows * columns;
    const float *values = frame->data;
    double *of_columns = work->profiles[0] + place * columns, *of_rows = work->profiles[1] + place * rows,
           mean = 0;
    for (int64_t row = 0, i = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++, i++) {
            double value = tl_factor(weights, i) > 0 ? values[i] : 0;
            of_columns[column] += value / (double)rows;
            of_rows[row] += value / (double)columns;
        }
        mean += of_rows[row] / (double)rows;
    }
    for (int64_t k = 0; k < tl_min(pixels, BENDS_IN_VIEW); k++) {
        int64_t i = pixels <= BENDS_IN_VIEW
                        ? k
                        : (int64_t)(tl_hash((uint64_t)(place * BENDS_IN_VIEW + k)) % (uint64_t)pixels);
        if (i % columns == 0 || i % columns == columns - 1) continue;
        if (weights && !(weights[i - 1] > 0 && weights[i] > 0 && weights[i + 1] > 0)) continue;
        if (((double)values[i - 1] + values[i] + values[i + 1]) / 3 > mean / 2)
            work->bends[work->bend_count++] = fabs((double)values[i - 1] - 2.0 * values[i] + values[i + 1]);
    }
}

static double noise_of(double *bends, int64_t count)
{
    const double median_of_normal = 0.6745;
    if (count == 0) return 0;
    qsort(bends, (size_t)count, sizeof *bends, tl_compare_doubles);
    return bends[count / 2] / (median_of_normal * sqrt(6));
}

static bool find_span(const double *profile, int64_t length, double noise, int64_t span[2])
{
    double highest = 0;
    for (int64_t i = 0; i < length; i++) highest = fmax(highest, profile[i]);
    const double faintest = FAINTEST_SHARE * highest + DEVIATIONS * noise;
    for (span[0] = 0; span[0] < length && !(profile[span[0]] > faintest);) span[0]++;
    for (span[1] = length - 1; span[1] > span[0] && !(profile[span[1]] > faintest);) span[1]--;
    return span[0] < length;
}

static tl_status sample_views(tl_context *context, const tl_array *data, const float *weights, scratch *work,
                              tl_data_statistics *statistics, tl_error *error)
{
    const int64_t views = data->shape[0], count = tl_min(views, TL_SAMPLED_VIEWS),
                  lengths[2] = {data->shape[2], data->shape[1]};
    work->bends = tl_allocate(count * BENDS_IN_VIEW, sizeof(double), error);
    for (int k = 0; k < 2; k++) work->profiles[k] = tl_allocate(count * lengths[k], sizeof(double), error);
    if (!work->bends || !work->profiles[0] || !work->profiles[1]) return TL_ERROR_MEMORY;
    tl_array all_weights = *data;
    all_weights.data = (void *)weights;
    int64_t chosen[TL_SAMPLED_VIEWS];
    for (int64_t place = 0; place < count; place++) {
        chosen[place] = place * (views - 1) / tl_max(count - 1, 1);
        tl_array frame, its_weights = {0};
        TL_TRY(tl_frame_on_host(context, data, chosen[place], &work->data, &frame, error));
        if (weights)
            TL_TRY(
                tl_frame_on_host(context, &all_weights, chosen[place], &work->weights, &its_weights, error));
        measure_view(&frame, its_weights.data, place, work);
    }
    statistics->noise = noise_of(work->bends, work->bend_count);
    for (int64_t place = 0; place < count; place++) {
        tl_silhouette *next = &statistics->silhouettes[statistics->silhouette_count];
        next->view = chosen[place];
        statistics->silhouette_count +=
            find_span(work->profiles[0] + place * lengths[0], lengths[0],
                      statistics->noise / sqrt((double)lengths[1]), next->columns) &&
            find_span(work->profiles[1] + place * lengths[1], lengths[1],
                      statistics->noise / sqrt((double)lengths[0]), next->rows);
    }
    return TL_OK;
}

void tl_gather_statistics(tl_vector_space *space, const tl_array *data, const float *weights,
                          tl_data_statistics *statistics)
{
    *statistics = (tl_data_statistics){0};
    if (space->status != TL_OK) return;
    scratch work = {0};
    space->status = sample_views(space->context, data, weights, &work, statistics, space->error);
    free(work.data.memory);
    free(work.weights.memory);
    free(work.bends);
    free(work.profiles[0]);
    free(work.profiles[1]);
}
