/* Times the layouts that suit a call, and remembers the fastest: in the plan, and in a file if one is named.
 */
#include "backend/cuda/sample/sampler.h"
#include "core/clock.h"

#include <stdio.h>

enum { TIMED_RUNS = 3 };

/* Calls whose sizes are within a factor of two share a key. */
static void make_key(const tl_sampler_call *call, char key[TL_TUNING_KEY])
{
    const tl_cuda_sampling *job = &call->job;
    const tl_sampling *problem = &job->problem;
    const char *where = job->positions.scattered      ? "points"
                        : job->positions.vectors.data ? "displacement"
                                                      : "affine";
    const char *what = call->spread_to ? "transpose" : job->gradients.field.data ? "gradients" : "read";
    snprintf(key, TL_TUNING_KEY, "%.200s; %s; %s %s, %d taps, %s; 2^%d of 2^%d in %dD, %d x %s",
             call->sampler->context->info.description, tl_version(), where, what,
             tl_tap_count(problem->interpolation), call->sampler->has_texture_mode ? "texture" : "exact",
             ilogb((double)tl_element_count(job->positions.size)),
             ilogb((double)tl_element_count(problem->size)), problem->dimensions, (int)problem->channels,
             tl_type_name(call->spread_to ? TL_FLOAT32 : job->image.type));
}

/* The first run makes the layout's copy of the image, which later calls will find there. */
static tl_status time_layout(const tl_sampler_call *call, tl_layout layout, double *seconds, tl_error *error)
{
    const tl_cuda_device *gpu = call->sampler->context->state;
    *seconds = INFINITY;
    for (int run = 0; run <= TIMED_RUNS; run++) {
        const double start = tl_now();
        TL_TRY(tl_run_in_layout(call, layout, error));
        TL_CUDA(cudaStreamSynchronize(gpu->stream));
        if (run > 0) *seconds = fmin(*seconds, tl_now() - start);
    }
    return TL_OK;
}

static void release(tl_buffer *buffer)
{
    cudaFree(buffer->memory);
    *buffer = (tl_buffer){0};
}

static tl_status find_fastest(const tl_sampler_call *call, tl_layout *fastest, tl_error *error)
{
    tl_cuda_sampler_state *self = call->sampler;
    const bool had_cells = self->cells.memory, had_sorting = self->sorting.memory;
    double least = INFINITY, seconds = 0;
    for (tl_layout layout = 0; layout < TL_LAYOUT_AUTO; layout++) {
        if (!tl_layout_suits(call, layout)) continue;
        const tl_status status = time_layout(call, layout, &seconds, error);
        if (status == TL_ERROR_MEMORY && layout != TL_LAYOUT_LINEAR) continue;
        TL_TRY(status);
        if (seconds < least) least = seconds, *fastest = layout;
    }
    if (!had_sorting && *fastest != TL_LAYOUT_SORTED) release(&self->sorting);
    if (!had_cells && *fastest != TL_LAYOUT_CELLS) release(&self->cells), self->cells_are_fresh = false;
    return TL_OK;
}

tl_status tl_tune_layout(const tl_sampler_call *call, tl_layout *layout, tl_error *error)
{
    tl_cuda_sampler_state *self = call->sampler;
    const tl_cuda_device *gpu = self->context->state;
    char key[TL_TUNING_KEY];
    make_key(call, key);
    for (int i = 0; i < TL_TUNINGS; i++)
        if (strcmp(self->tunings[i].key, key) == 0) {
            *layout = self->tunings[i].layout;
            return TL_OK;
        }
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    TL_CUDA(cudaStreamIsCapturing(gpu->stream, &capture));
    if (capture != cudaStreamCaptureStatusNone) return TL_OK;

    int cached = (int)*layout;
    if (self->tune_cache)
        TL_TRY(tl_look_up_tuning(self->tune_cache, key, TL_LAYOUT_NAMES, TL_LAYOUT_AUTO, &cached, error));
    *layout = (tl_layout)cached;
    if (*layout == TL_LAYOUT_AUTO) {
        TL_TRY(find_fastest(call, layout, error));
        if (self->tune_cache)
            TL_TRY(tl_record_tuning(self->tune_cache, key, TL_LAYOUT_NAMES[*layout], error));
    }
    const int64_t slot = self->tuning_count++ % TL_TUNINGS;
    memcpy(self->tunings[slot].key, key, sizeof key);
    self->tunings[slot].layout = *layout;
    return TL_OK;
}
