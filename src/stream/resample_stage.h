/* Resampling a file as a stage. Its tiles are slabs of the output. Its chunks are the whole image if that
 * fits, or else boxes (resample_boxes.h), or oblique slabs (oblique_slabs.h). */
#pragma once

#include "io/reader.h"
#include "io/writer.h"
#include "stream/executor.h"
#include <tomolith/transform.h>

typedef struct tl_resampling {
    tl_context *context;
    tl_reader *image;
    int dimensions;
    tl_sampler_options sampler; /* with channels */
    tl_affine matrix, to_index;
    tl_sampler_info *info; /* or NULL */
    /* Into an array, each as its first channel. The second's data may be NULL. */
    tl_array output, displacement;
    /* Into a writer, as in tl_file_resample_options. */
    tl_reader *field;
    const tl_affine *to_field;
    const tl_transform *transform; /* only if it is not affine */
    tl_affine placement;
    bool label_linear;

    /* The calls fill in the rest. */
    int64_t shape[3]; /* of the output */
    tl_type type;
    int64_t box_bytes; /* for the boxes in hand, and the sampler's copies */
} tl_resampling;

static inline bool tl_is_displaced(const tl_resampling *job) { return job->field || job->transform; }

/* It takes half of the context's memory. */
tl_status tl_resample_into_array(const tl_resampling *job, tl_error *error);

/* Appends one volume. */
tl_status tl_resample_into_writer(const tl_resampling *job, tl_writer *output, tl_progress_span progress,
                                  tl_report *report, tl_error *error);
