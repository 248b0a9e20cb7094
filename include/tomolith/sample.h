/* Reading an image between its samples. docs/resampling.md is the guide.
 *
 * An image is [x], [y][x] or [z][y][x]. If it has channels, they are one more axis in front, of the image and
 * of every array of its values; strides can put them last in memory. Positions are x first, and sample i lies
 * at index i.
 *
 * Arrays are on the host or on the context's GPU, with any strides. On a GPU, images and values are uint8,
 * int16, uint16, float16 or float32 (any type, for nearest reads), points and displacements are float32 or
 * float64, and derivatives are float32. Integer results round and saturate. With all its arrays on the GPU, a
 * call only queues its work, and allocates nothing after its first use with arrays like those. */
#ifndef TOMOLITH_SAMPLE_H
#define TOMOLITH_SAMPLE_H

#include "project.h"

/* What lies beyond an image a b c d. */
typedef enum tl_boundary {
    TL_BOUNDARY_CONSTANT = 0, /* 0 0 | a b c d | 0 0, or another fill */
    TL_BOUNDARY_CLAMP = 1,    /* a a | a b c d | d d */
    TL_BOUNDARY_MIRROR = 2,   /* c b | a b c d | c b */
    TL_BOUNDARY_REFLECT = 3,  /* b a | a b c d | d c */
    TL_BOUNDARY_WRAP = 4,     /* c d | a b c d | a b */
    TL_BOUNDARY_BOX = 5       /* the fill beyond the voxels' outer faces, and none of it within, as in ITK */
} tl_boundary;

enum { TL_MAX_CHANNELS = 4 };

typedef struct tl_sampler_options {
    size_t size;
    tl_interpolation interpolation;
    tl_boundary boundary;
    tl_precision precision;
    bool channels; /* the image's first axis holds channels */
    bool tune;     /* time the layouts at the first use of each kind, and keep the fastest */
    double fill;   /* also the value at a position that is not finite */
    double
        smoothing[3];   /* a Gaussian's standard deviation along x, y and z, in samples; nearest ignores it */
    const char *layout; /* NULL or "auto"; "linear", which reads the image where it lies; or one of a GPU's */
    const char *tune_cache; /* a file that keeps what tuning chose, for later plans; or NULL */
} tl_sampler_options;

static inline tl_sampler_options tl_sampler_defaults(void)
{
    tl_sampler_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

/* A plan. It needs its context for as long as it lives. */
typedef struct tl_sampler tl_sampler;

/* The plan may read `image` in place until it is updated or freed. With NULL for its data, `image` gives only
 * a shape, which is all that the transposes need. */
TL_API tl_status tl_sampler_create(tl_context *context, const tl_array *image,
                                   const tl_sampler_options *options, tl_sampler **sampler, tl_error *error);
TL_API void tl_sampler_free(tl_sampler *sampler);

/* Gives the plan another image of the same shape. Call it too after changing an image's values in place. */
TL_API tl_status tl_sampler_update(tl_sampler *sampler, const tl_array *image, tl_error *error);

typedef struct tl_sampler_info {
    size_t size;
    const char *layout, *kernel; /* of the latest call; static strings */
} tl_sampler_info;

static inline tl_sampler_info tl_sampler_info_defaults(void)
{
    tl_sampler_info info = {sizeof info, NULL, NULL};
    return info;
}

TL_API void tl_sampler_describe(const tl_sampler *sampler, tl_sampler_info *info);

typedef enum tl_coordinates {
    TL_COORDINATES_INDEX = 0,
    TL_COORDINATES_WORLD = 1,     /* millimetres, by the image's placement */
    TL_COORDINATES_NORMALIZED = 2 /* -1 and 1 are the outer faces of the first and last voxels */
} tl_coordinates;

typedef struct tl_sample_options {
    size_t size;
    tl_coordinates coordinates;
    const tl_affine *placement; /* index to world */
    const tl_array *gradients;  /* receives [point][dimension], per unit of the coordinates; or NULL */
} tl_sample_options;

static inline tl_sample_options tl_sample_defaults(void)
{
    tl_sample_options options = {sizeof options, TL_COORDINATES_INDEX, NULL, NULL};
    return options;
}

/* `points` is [point][dimension], and `values` is [point]. Two or three axes may stand for [point]. */
TL_API tl_status tl_sample(tl_sampler *sampler, const tl_array *points, const tl_array *values,
                           const tl_sample_options *options, tl_error *error);

/* Output sample i is read at the index matrix * (i, 1) + displacement_to_index * (displacement[i], 0). */
typedef struct tl_resample_options {
    size_t size;
    const tl_affine *matrix;      /* NULL: the identity */
    const tl_array *displacement; /* the output's axes without channels, then [dimension]; or NULL */
    const tl_affine *displacement_to_index; /* NULL: the identity */
    /* In place of `matrix`: [dimension][output's dimension + 1] on the GPU, in float32 or float64. The call
     * does not wait to check it, and cannot use tiles. Or NULL. */
    const tl_array *gpu_matrix;
} tl_resample_options;

static inline tl_resample_options tl_resample_defaults(void)
{
    tl_resample_options options = {sizeof options, NULL, NULL, NULL, NULL};
    return options;
}

/* The output has one to three dimensions, whatever the image has. */
TL_API tl_status tl_resample(tl_sampler *sampler, const tl_array *output, const tl_resample_options *options,
                             tl_error *error);

/* The exact transposes, with smoothing and prefilter, for a fill of zero. They overwrite `image`. On a GPU,
 * both arrays are float32 and `image` is contiguous. */
TL_API tl_status tl_sample_transpose(tl_sampler *sampler, const tl_array *points, const tl_array *values,
                                     const tl_array *image, const tl_sample_options *options,
                                     tl_error *error);
TL_API tl_status tl_resample_transpose(tl_sampler *sampler, const tl_array *output, const tl_array *image,
                                       const tl_resample_options *options, tl_error *error);

/* The gradients of the sum of `weights` times tl_resample's output. Either may be NULL. `matrix_gradient` is
 * [3][4]. On a GPU it is contiguous float64, and the other arrays are float32. */
TL_API tl_status tl_resample_gradient(tl_sampler *sampler, const tl_array *weights,
                                      const tl_array *matrix_gradient, const tl_array *displacement_gradient,
                                      const tl_resample_options *options, tl_error *error);

/* Where an image's voxels lie. */
typedef struct tl_space {
    int64_t size[3]; /* x, y, z */
    tl_affine placement;
} tl_space;

typedef struct tl_regrid_options {
    size_t size;
    const tl_space *like; /* the output's space before `voxel` and `counts` change it; NULL: the input's */
    /* Each is x, y, z, or zeros. One alone keeps the extent, and both keep the centre. New voxels have right
     * angles, even where the old are sheared. */
    double voxel[3];
    int64_t counts[3];
    double rotate_degrees[3];   /* turns the object about its centre: about the world's x, then y, then z */
    const tl_affine *transform; /* from the output's world to the input's, as in ITK; or NULL */
    bool between_indices;       /* `transform` and displacements are in voxel indices instead */
} tl_regrid_options;

static inline tl_regrid_options tl_regrid_defaults(void)
{
    tl_regrid_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

typedef struct tl_regridding {
    size_t size;
    tl_space output;
    tl_affine matrix;         /* for tl_resample_options */
    tl_affine world_to_index; /* its displacement_to_index, for vectors in the output's world */
    double smoothing[3];      /* for tl_sampler_options: what keeps a coarser output from aliasing */
} tl_regridding;

static inline tl_regridding tl_regridding_defaults(void)
{
    tl_regridding regridding;
    memset(&regridding, 0, sizeof regridding);
    regridding.size = sizeof regridding;
    return regridding;
}

/* Works out a resampling from a description in millimetres. It refuses a singular transform or placement. */
TL_API tl_status tl_regrid(const tl_space *input, const tl_regrid_options *options, tl_regridding *regridding,
                           tl_error *error);

/* a + t (b - a), which is exactly a at 0 and b at 1. t is `at`, or each element of `at_each` if that is not
 * NULL. All have one shape. On a GPU they are contiguous, a and b have one type, and `at_each` is float32.
 * `output` may be a or b. */
TL_API tl_status tl_lerp(tl_context *context, const tl_array *a, const tl_array *b, double at,
                         const tl_array *at_each, const tl_array *output, tl_error *error);

/* The same along the first axis of `series`, whose item k lies at t = k. The end pairs extrapolate. */
TL_API tl_status tl_lerp_series(tl_context *context, const tl_array *series, double at,
                                const tl_array *at_each, const tl_array *output, tl_error *error);

/* Adds up `images`, [image][row][column], in `volume`. `maps` is [image][3][4], on the host: each takes a
 * voxel's (x, y, z, 1) to (column, row, 1) times its depth. Reads are bilinear, and zero beyond an image.
 * Each has its image's weight, or 1 if `weights` is NULL. Pixels are finite. On a GPU, arrays are contiguous
 * float32. It returns when the volume is complete. */
TL_API tl_status tl_blend(tl_context *context, const tl_array *images, const double *maps,
                          const double *weights, tl_precision precision, const tl_array *volume,
                          tl_error *error);

/* Rows of numbers from a text file, such as points, as float64 [1][row][column] whose data is for free().
 * Titles name the columns, as in docs/tables.md. */
TL_API tl_status tl_table_load(const char *path, tl_array *table, tl_error *error);

#endif
