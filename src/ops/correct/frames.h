/* Raw frames on their way to the device, and what is taken from whole stacks of them. */
#pragma once

#include "backend/buffer.h"

/* Device memory that grows to hold frames from the host. It starts as {context}. */
typedef struct tl_staging {
    tl_context *context;
    tl_buffer buffer;
} tl_staging;

/* Gives the frames where the kernels can read them, copying only if it must.
 * No running kernel may be reading the frames that were staged before. */
tl_status tl_stage_frames(tl_staging *stage, const tl_array *frames, tl_array *staged, tl_error *error);
void tl_stage_free(tl_staging *stage);

/* Fills `mean`, [rows][columns], on the device. */
tl_status tl_average_frames(tl_staging *stage, const tl_array *frames, float *mean, tl_error *error);

/* Allocates `mean`, [rows][columns], on the device. Release it even if this fails. */
tl_status tl_mean_frame(tl_staging *stage, const tl_array *frames, void **mean, tl_error *error);

/* Room for thinned frames as contiguous floats on the host, for free(). */
tl_status tl_allocate_sample(const int64_t shape[3], const int64_t steps[3], tl_array *sample,
                             tl_error *error);

/* The same, filled from frames on the host or the device. Free it even if this fails. */
tl_status tl_sample_frames(tl_context *context, const tl_array *frames, const int64_t steps[3],
                           tl_array *sample, tl_error *error);

/* The steps of the sample that the air level is found from. */
void tl_air_steps(const int64_t shape[3], int64_t steps[3]);

/* As tl_stage_frames, for a table. `stage` is the table's own. */
tl_status tl_stage_table(tl_staging *stage, const void *table, int64_t bytes, const void **staged,
                         tl_error *error);
