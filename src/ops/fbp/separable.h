/* A linear map of frames that acts on their rows and their columns apart, by two sparse matrices. */
#pragma once

#include "backend/rebinning.h"
#include "ops/correct/frames.h"

/* On the host. It starts zeroed, and is filled one output after another. */
typedef struct tl_matrix {
    int64_t outputs, inputs, filled;
    int32_t *starts;
    tl_entry *entries;
} tl_matrix;

tl_status tl_matrix_init(tl_matrix *matrix, int64_t outputs, int64_t inputs, int64_t most_entries,
                         tl_error *error);
tl_status tl_matrix_identity(tl_matrix *matrix, int64_t size, tl_error *error);
void tl_matrix_add(tl_matrix *matrix, int64_t input, double weight);
void tl_matrix_end_output(tl_matrix *matrix);

/* It starts zeroed. Fill both matrices before the first run, and free it once no kernel is running. */
typedef struct tl_separable {
    tl_matrix rows, columns;
    tl_staging tables[4];
    tl_combining problem;
} tl_separable;

tl_status tl_separable_transpose(const tl_separable *map, tl_separable *transposed, tl_error *error);

/* Gives the device the matrices of `problem`, unless it has them. */
tl_status tl_separable_stage(tl_separable *map, tl_context *context, tl_error *error);

/* Both arrays are contiguous, on the device. */
tl_status tl_separable_run(tl_separable *map, tl_context *context, const float *from, float *to,
                           int64_t frames, bool add, tl_error *error);
void tl_separable_free(tl_separable *map);
