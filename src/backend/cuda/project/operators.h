/* What the kernels of matched pairs have in common. Each direction of a pair picks its own. */
#pragma once

#include "backend/cuda/device.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tl_cuda_pair {
    tl_context *context;
    const tl_cuda_device *gpu;
    tl_projection problem;
    const tl_ray_view *views; /* on the GPU, as are the maps */
    const tl_view_map *maps;
} tl_cuda_pair;

typedef struct tl_cuda_operator {
    const char *name;
    const char *const *shapes; /* names for tl_application.shape, ending with NULL */
    bool (*suits)(const tl_cuda_pair *pair);
    /* Runs at the first use, and takes all the memory. What it leaves in `state` is destroyed even if it
     * fails. */
    tl_status (*create)(const tl_cuda_pair *pair, void **state, tl_error *error);
    tl_status (*run)(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error);
    void (*destroy)(void *state); /* takes NULL */
    bool takes_batches;           /* otherwise `run` gets one item at a time */
} tl_cuda_operator;

extern const tl_cuda_operator tl_cuda_upright_forward, tl_cuda_upright_adjoint, tl_cuda_prefix_forward,
    tl_cuda_prefix_adjoint, tl_cuda_fan_forward, tl_cuda_fan_adjoint;

/* A launch takes its views by value, so that a subset needs no copy for the host to wait on. */
typedef struct tl_view_list {
    int count;
    int views[TL_MAX_BATCH];
} tl_view_list;

static inline tl_view_list tl_list_views(const tl_application *use, int64_t first, int64_t most)
{
    tl_view_list list = {(int)tl_min(use->count - first, most), {0}};
    for (int i = 0; i < list.count; i++) list.views[i] = (int)use->views[first + i];
    return list;
}

#ifdef __cplusplus
}
#endif
