/* Where a solver's vectors and scalars live: on the context's device, or on the host beside a GPU. */
#pragma once

#include "backend/vectors.h"

enum { TL_MOST_VECTORS = 16, TL_SCALARS = 16 };

/* The first failure stays in `status`, and later calls do nothing. So a solver reads as its formulas do. */
typedef struct tl_vector_space {
    tl_context *context;
    int32_t device;
    const tl_memory_table *memory;
    const tl_vector_table *kernels;
    double *scalars; /* TL_SCALARS, which start as zeros, and then the kernels' scratch */
    struct {
        void *memory;
        int64_t bytes;
    } vectors[TL_MOST_VECTORS];
    int64_t bytes, most_bytes;
    tl_status status;
    tl_error *error;
} tl_vector_space;

void tl_space_open(tl_vector_space *space, tl_context *context, bool on_host, tl_error *error);
/* Releases every vector. It takes a space of zeros. */
void tl_space_close(tl_vector_space *space);

/* Not zeroed. */
float *tl_new_vector(tl_vector_space *space, int64_t count);
void tl_release_vector(tl_vector_space *space, const void *vector);

void tl_step(tl_vector_space *space, tl_vector_call call);
void tl_vary(tl_vector_space *space, const tl_variation_call *call);
void tl_fill(tl_vector_space *space, float *vector, int64_t count, float value);

/* These wait for the kernels. A copy has one side on the host. */
double tl_read_scalar(tl_vector_space *space, const double *scalar);
void tl_space_copy(tl_vector_space *space, const tl_array *to, const tl_array *from);

/* The sums of TL_DOTS, on the host. */
typedef struct tl_dots {
    double xy, xx;
} tl_dots;
tl_dots tl_measure(tl_vector_space *space, int64_t count, const float *x, const float *y, const float *w);
