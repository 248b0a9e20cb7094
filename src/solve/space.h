/* Where a solver's vectors and scalars live: on the context's device, or on the host beside a GPU. */
#pragma once

#include "backend/vectors.h"
#include "io/scratch.h"

enum { TL_MOST_VECTORS = 16, TL_MOST_STATES = 4, TL_SCALARS = 16 };

/* The first failure stays in `status`, and later calls do nothing. So a solver reads as its formulas do. */
typedef struct tl_vector_space {
    tl_context *context;
    int32_t device;
    const tl_memory_table *memory;
    const tl_vector_table *kernels;
    const char *beside; /* new vectors lie in files beside this path; or NULL */
    double *scalars;    /* TL_SCALARS, which start as zeros, and then the kernels' scratch */
    struct {
        void *memory;
        int64_t bytes;
        bool in_file;
    } vectors[TL_MOST_VECTORS];
    void *states[TL_MOST_STATES];
    int64_t bytes, most_bytes;
    tl_status status;
    tl_error *error;
} tl_vector_space;

void tl_space_open(tl_vector_space *space, tl_context *context, bool on_host, tl_error *error);
/* Releases every vector and state. It takes a space of zeros. */
void tl_space_close(tl_vector_space *space);

/* Not zeroed. */
float *tl_new_vector(tl_vector_space *space, int64_t count);
void tl_release_vector(tl_vector_space *space, const void *vector);

/* Zeros on the host, for an algorithm's own use. NULL if the space has failed. */
void *tl_new_state(tl_vector_space *space, size_t bytes);

/* The fused kernels. steps.h has the first by name. */
void tl_step(tl_vector_space *space, tl_vector_call call);
void tl_vary(tl_vector_space *space, const tl_variation_call *call);
void tl_ramp_step(tl_vector_space *space, const tl_ramp_call *call);

/* These wait for the kernels. A copy has one side on the host. */
void tl_space_wait(tl_vector_space *space);
double tl_read_scalar(tl_vector_space *space, const double *scalar);
void tl_space_copy(tl_vector_space *space, const tl_array *to, const tl_array *from);

static inline tl_array tl_volume_array(const tl_vector_space *space, const tl_grid *grid, const float *volume)
{
    return tl_contiguous_array((void *)volume, TL_FLOAT32, space->device,
                               (const int64_t[]){grid->size[2], grid->size[1], grid->size[0]});
}
