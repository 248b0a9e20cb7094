/* The sampler's kernels. The plan in sample/ checks everything, brings arrays to the device, and runs the
 * smoothing and the spline's prefilter as line filters, so a cubic image here holds B-spline coefficients. */
#pragma once

#include "backend/taps.h"

/* Channels on a lattice, in device memory. Triples are x, y, z, and steps are in elements, of either sign. */
typedef struct tl_field {
    void *data;
    tl_type type;
    int64_t size[3], step[3];
    int64_t channels, channel_step;
} tl_field;

TL_INLINE int64_t tl_field_offset(const tl_field *field, int64_t channel, int64_t x, int64_t y, int64_t z)
{
    return channel * field->channel_step + x * field->step[0] + y * field->step[1] + z * field->step[2];
}

/* The types of images and values. Nearest reads take every type. */
TL_INLINE bool tl_is_sampler_type(tl_type type)
{
    return type == TL_FLOAT32 || type == TL_FLOAT16 || type == TL_UINT8 || type == TL_INT16 ||
           type == TL_UINT16;
}

typedef struct tl_sampling {
    int dimensions; /* an axis past these has a size of 1, a position of 0 and one tap */
    int64_t size[3], channels;
    tl_interpolation interpolation;
    tl_boundary boundary; /* of each tap; never TL_BOUNDARY_BOX */
    bool boxed;           /* a position that is not tl_is_in_box gives the fill, with no gradient */
    double fill;          /* finite wherever it is weighted: for a constant boundary, unless nearest */
    tl_precision precision;
    const char *layout; /* never NULL. It and `tune_cache` last only as long as `create` */
    bool tune;
    const char *tune_cache;
} tl_sampling;

/* Where each sample of a lattice reads the image: at matrix * (x, y, z, 1) + basis * its vector.
 * Rows and columns of `basis`, and rows of `matrix`, past the image's dimensions are zero. */
typedef struct tl_positions {
    int64_t size[3]; /* a list of points lies along x, which may then be longer than 2^31 */
    tl_affine matrix;
    tl_field vectors; /* float32 or float64, with a channel for each dimension; or with NULL for its data */
    double basis[3][3];
    bool scattered; /* the vectors are points: `matrix` has only its last column, and neighbours may be far */
    tl_field gpu_matrix; /* adds to `matrix`, with its columns along x; or with NULL for its data */
} tl_positions;

/* False where the sample takes the fill whatever the image holds. */
TL_INLINE bool tl_position(const tl_sampling *problem, const tl_positions *positions, int64_t x, int64_t y,
                           int64_t z, double position[3])
{
    const tl_field *vectors = &positions->vectors;
    double vector[3] = {0, 0, 0};
    for (int i = 0; i < 3; i++)
        if (vectors->data && i < problem->dimensions)
            vector[i] = tl_element(vectors->data, vectors->type, tl_field_offset(vectors, i, x, y, z));
    bool reads = true;
    for (int i = 0; i < 3; i++) {
        const double *row = positions->matrix.rows[i], *basis = positions->basis[i];
        position[i] = row[0] * (double)x + row[1] * (double)y + row[2] * (double)z + row[3] +
                      basis[0] * vector[0] + basis[1] * vector[1] + basis[2] * vector[2];
        reads &= problem->boxed ? tl_is_in_box(position[i], problem->size[i]) : fabs(position[i]) <= DBL_MAX;
    }
    return reads;
}

/* float32 derivatives by the components of the vectors, that is, the basis' transpose times the gradient by
 * index. Component i is `component_step` * i elements past its place in `field`. */
typedef struct tl_gradients {
    tl_field field;
    int64_t component_step;
} tl_gradients;

/* The prefilter of the cubic B-spline is sqrt(3) * TL_SPLINE_POLE^|k|, which is below float's precision past
 * this radius. */
#define TL_SPLINE_POLE (-0.2679491924311227)
enum { TL_SPLINE_RADIUS = 12 };

/* Along `axis`, to[i] is the sum over |k| <= radius of taps[|k|] * from[tl_fold(i - margin + k)], so `to` is
 * 2 * margin longer. The transpose takes the longer array to the shorter, with a fill of zero. */
typedef struct tl_line_filter {
    int axis;
    int64_t radius, margin;
    const float *taps; /* [radius + 1], in device memory */
    bool spline;       /* the taps are the prefilter's, so a kernel may use its recursion instead */
    bool transpose;
    tl_boundary boundary;
    float fill;
} tl_line_filter;

/* Between the two items around t, of a series whose item k starts at first + k * (second - first).
 * Each is `count` contiguous elements of any type. Types that float holds exactly may be mixed in float. */
typedef struct tl_lerping {
    const void *first, *second;
    tl_type type;
    int64_t items, count; /* at least two items */
    double at;
    const float *at_each; /* replaces `at`; or NULL. Only with this are there more than two items */
    void *output;         /* may be one of the items */
    tl_type output_type;
} tl_lerping;

/* The first of the pair of items that `at` mixes. NaN gives 0. */
TL_INLINE int64_t tl_lerp_pair(double at, int64_t items)
{
    if (!(at >= 1)) return 0;
    return at < (double)(items - 2) ? (int64_t)at : items - 2;
}

/* In any floating type. Where t is 0 or 1, kernels move the element instead, which keeps it whatever the
 * other is. */
#define TL_LERP(a, b, t) ((t) + (t) < 1 ? (a) + (t) * ((b) - (a)) : (b) - (1 - (t)) * ((b) - (a)))

struct tl_grid_sampling;

/* Fields have the problem's channels, and the size of the positions or of the image. No call waits for the
 * device or allocates after its first use with arrays like those, unless it is tuning. */
typedef struct tl_sampler_table {
    /* `info` lives as long as the state, and is kept up to date. Refuses a layout that it does not know. */
    tl_status (*create)(tl_context *context, const tl_sampling *problem, void **state, tl_sampler_info *info,
                        tl_error *error);
    void (*destroy)(void *state); /* takes NULL */

    /* New values, which stay where they are until the next load. Any copy in another layout is now stale. */
    tl_status (*load)(void *state, const tl_field *image, tl_error *error);
    /* `gradients` may be NULL. */
    tl_status (*read)(void *state, const tl_positions *positions, const tl_field *values,
                      const tl_gradients *gradients, tl_error *error);
    /* The transpose of an exact read, from float32. It overwrites `image`, which is [channel][z][y][x], and
     * needs no load. */
    tl_status (*spread)(void *state, const tl_positions *positions, const tl_field *values, float *image,
                        tl_error *error);
    /* Derivatives of the sum of float32 `weights` times the values read. Either result may be NULL:
     * `by_matrix` is [3][4] in device memory, and `by_vectors` is float32 with a channel for each dimension.
     */
    tl_status (*differentiate)(void *state, const tl_positions *positions, const tl_field *weights,
                               double *by_matrix, const tl_field *by_vectors, tl_error *error);

    /* `to` is contiguous float32 [channel][z][y][x], and so is `from` for a transpose. They never overlap. */
    tl_status (*filter)(tl_context *context, const tl_line_filter *filter, const tl_field *from,
                        const tl_field *to, tl_error *error);
    tl_status (*lerp)(tl_context *context, const tl_lerping *problem, tl_error *error);
    tl_status (*grid_sample)(tl_context *context, const struct tl_grid_sampling *job, tl_error *error);
} tl_sampler_table;
