/* The state of a sampler on a GPU, and the layouts that it chooses among. */
#pragma once

#include "backend/buffer.h"
#include "backend/cuda/sample/kernels.h"
#include "backend/tuning_cache.h"

typedef enum tl_layout {
    TL_LAYOUT_LINEAR,
    TL_LAYOUT_TILES,
    TL_LAYOUT_SORTED,
    TL_LAYOUT_CELLS,
    TL_LAYOUT_AUTO /* also the number of the others */
} tl_layout;

extern const char *const TL_LAYOUT_NAMES[];

enum { TL_TUNINGS = 16 };

typedef struct tl_cuda_sampler_state {
    tl_context *context;
    tl_sampler_info *info;
    tl_sampling problem;
    tl_field image;
    tl_layout wanted;
    int cache_bytes; /* L2 */
    tl_box_padding padding;

    tl_buffer sorting, cells;
    bool has_texture_mode, cells_are_fresh, textures_are_fresh;
    cudaArray_t arrays[TL_MAX_CHANNELS];
    cudaSurfaceObject_t surfaces[TL_MAX_CHANNELS];
    tl_channel_textures textures;

    char *tune_cache;
    struct {
        char key[TL_TUNING_KEY];
        tl_layout layout;
    } tunings[TL_TUNINGS]; /* a ring */
    int64_t tuning_count;
} tl_cuda_sampler_state;

/* A read, or with `spread_to` its transpose. */
typedef struct tl_sampler_call {
    tl_cuda_sampler_state *sampler;
    tl_cuda_sampling job;
    float *spread_to;
} tl_sampler_call;

bool tl_layout_suits(const tl_sampler_call *call, tl_layout layout);
tl_status tl_run_in_layout(const tl_sampler_call *call, tl_layout layout, tl_error *error);

/* The general kernel for the call, on its samples or on a sorted part of them. */
tl_status tl_run_general(const tl_sampler_call *call, const tl_cuda_sampling *job, tl_error *error);

/* sorted_batches.c. With `unless_in_order`, the GPU looks at the points first, and may leave them as they
 * are.
 */
bool tl_can_sort(const tl_sampler_call *call);
bool tl_sorting_pays(const tl_sampler_call *call);
int64_t tl_sorting_bytes(const tl_sampler_call *call);
tl_status tl_run_sorted(const tl_sampler_call *call, bool unless_in_order, tl_error *error);

/* tuning.c. Leaves `layout` alone where it cannot time anything. */
tl_status tl_tune_layout(const tl_sampler_call *call, tl_layout *layout, tl_error *error);

/* grid/grid_sample.c */
tl_status tl_cuda_grid_sample(tl_context *context, const struct tl_grid_sampling *given, tl_error *error);

tl_status tl_hold_bytes(tl_context *context, tl_buffer *buffer, int64_t bytes, tl_error *error);
