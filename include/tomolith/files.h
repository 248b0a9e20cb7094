/* Arrays in files. The extension picks the format; docs/files.md lists them.
 *
 * Every file is seen as [frame][row][column], and a vector image as [frame][row][column][channel]. Arrays
 * here are in host memory, with any strides. */
#ifndef TOMOLITH_FILES_H
#define TOMOLITH_FILES_H

#include "array.h"
#include "scan.h"

/* Two units that change how an image is read between its voxels, and how it is projected. */
#define TL_UNIT_HOUNSFIELD "HU"
#define TL_UNIT_LABEL "label" /* the values name regions */

/* A real value is slope * stored + offset. */
typedef struct tl_value_scale {
    double slope, offset;
    const char *unit; /* of the real values, such as "HU"; or NULL */
} tl_value_scale;

/* Of a series of volumes, whose frames follow one another. Only NIfTI holds one. */
typedef struct tl_time_axis {
    int64_t volumes;
    double step, start;
    const char *unit; /* "s", "ms", "us", "Hz", "ppm" or "rad/s"; or NULL */
} tl_time_axis;

typedef struct tl_reader_options {
    size_t size;
    /* What a raw file cannot say of itself. Other formats ignore it. */
    tl_type raw_type;
    int64_t raw_rows, raw_columns; /* the number of frames follows from the file's length */
    int64_t raw_header;            /* bytes to skip in each file */
    bool stored_values; /* reading leaves out the file's value scale, where otherwise it applies it */
    int64_t threads;    /* 0: one for each core */
    bool allow_missing; /* a series may have gaps in its numbers, and is then the files that are there */
    bool time_series;   /* a file may hold several volumes, where otherwise that is refused */
} tl_reader_options;

static inline tl_reader_options tl_reader_defaults(void)
{
    tl_reader_options options = {sizeof options, TL_FLOAT32, 0, 0, 0, false, 0, false, false};
    return options;
}

typedef struct tl_file_info {
    size_t size;
    const char *format; /* for people; a static string */
    tl_type type;       /* one that holds the values that reading gives */
    bool has_grid;      /* the file states its voxel size, and with it `grid` and `placement` */
    int64_t shape[3];
    tl_grid grid; /* voxels of 1 mm around the origin, unless the file says otherwise */
    /* From a voxel's x, y, z index to LPS millimetres. `grid` has its spacing and centre, but no direction.
     */
    tl_affine placement;
    int32_t channels; /* 1, or 2 to 4 in a vector image */
    int32_t axes;     /* that the file has, without its channels; `shape` has ones before fewer than 3 */
    tl_type stored_type;
    tl_value_scale values; /* its unit, like the recipe, points into the reader */
    const char *recipe;    /* or NULL */
    tl_time_axis time;     /* `shape` counts the frames of all its volumes, and `grid` those of one */
} tl_file_info;

static inline tl_file_info tl_file_info_defaults(void)
{
    tl_file_info info;
    memset(&info, 0, sizeof info);
    info.size = sizeof info;
    return info;
}

typedef struct tl_reader tl_reader;

/* `path` is a file, a folder of images, or a pattern with *, ? or ####. docs/files.md says how a series is
 * ordered. */
TL_API tl_status tl_reader_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                                tl_error *error);
TL_API void tl_reader_describe(const tl_reader *reader, tl_file_info *info);
/* Reads the region that begins at `start` and has the shape of `into`, converted to its type. For a vector
 * image, `into` has a fourth axis with all the channels. */
TL_API tl_status tl_reader_read(tl_reader *reader, const int64_t start[3], const tl_array *into,
                                tl_error *error);
TL_API void tl_reader_free(tl_reader *reader);

/* A matrix of 3 x 4 or 4 x 4 as text or .npy, or an ITK transform file that is affine. ITK's take a
 * point of the output to a point of the input, in LPS millimetres. A singular matrix is an error. */
TL_API tl_status tl_affine_load(const char *path, tl_affine *affine, tl_error *error);

/* Whether the placement's axes miss right angles, as a tilted gantry's do, by more than a file's rounding. */
TL_API bool tl_affine_is_sheared(const tl_affine *placement);

/* Of some finite values. It is empty while `lowest` is above `highest`. */
typedef struct tl_value_range {
    double lowest, highest;
    double step;      /* they differ by multiples of this, which is 1 for whole numbers; or 0 */
    double overshoot; /* the share of their span that a value scale leaves free beyond each end */
} tl_value_range;

static inline tl_value_range tl_value_range_empty(void)
{
    tl_value_range range = {DBL_MAX, -DBL_MAX, 1, 0};
    return range;
}

/* Widens the range to hold these values too. */
TL_API tl_status tl_widen_range(const tl_array *values, tl_value_range *range, tl_error *error);
/* The same for a file's values, unless the type `output` holds any that it can have. `progress` may be NULL.
 */
TL_API tl_status tl_reader_widen_range(tl_reader *reader, tl_type output, tl_value_range *range,
                                       tl_progress progress, void *progress_user, tl_error *error);

/* What describes the array is stored where the format has room for it. Each pointer may be NULL. */
typedef struct tl_writer_options {
    size_t size;
    const tl_grid *grid;
    bool overwrite;
    bool compress;              /* for NRRD and MetaImage; NIfTI goes by its extension */
    const tl_affine *placement; /* takes the place of `grid` */
    const char *recipe;         /* how the array was made: any text up to 1 MiB */
    tl_value_scale values;      /* is only recorded, so append the stored values */
    int32_t channels;           /* 2 to 4 make a vector image */
    int32_t axes;    /* with fewer than 3, a .npy file drops the leading axes, whose length must be 1 */
    int64_t threads; /* 0: one for each core */
    /* Of the values to be appended. Where an integer type would clip them or round them away, the file gets a
     * value scale that keeps them, and a format with no room for one is refused. Without it, such values are
     * refused. */
    const tl_value_range *range;
    tl_time_axis time; /* the shape counts the frames of all its volumes, and `grid` those of one */
} tl_writer_options;

static inline tl_writer_options tl_writer_defaults(void)
{
    tl_writer_options options = {sizeof options, NULL, false, false, NULL, NULL,
                                 {1, 0, NULL},   1,    3,     0,     NULL, {1, 1, 0, NULL}};
    return options;
}

/* Nothing appears under the output's name until tl_writer_finish succeeds. */
typedef struct tl_writer tl_writer;

/* Two or more # in the name of a TIFF or PNG make a series: "slice_####.tif". A PNG is one frame of uint8. */
TL_API tl_status tl_writer_open(const char *path, tl_type type, const int64_t shape[3],
                                const tl_writer_options *options, tl_writer **writer, tl_error *error);
/* The type in which to compute frames from values of `source`: the file's, unless the writer must see them
 * first. */
TL_API tl_type tl_writer_input_type(const tl_writer *writer, tl_type source);
/* Appends whole frames, converted to the file's type. A vector image's have a fourth axis of channels. */
TL_API tl_status tl_writer_append(tl_writer *writer, const tl_array *frames, tl_error *error);
TL_API tl_status tl_writer_finish(tl_writer *writer, tl_error *error);
/* Removes what an unfinished writer wrote. */
TL_API void tl_writer_free(tl_writer *writer);

typedef struct tl_preview_options {
    size_t size;
    const tl_grid *grid; /* for proportions and labels; or NULL */
    double window[2];    /* the values of black and white; TL_UNSET: from the slices */
    int64_t through[3];  /* x, y and z index of the voxel that the slices share; -1: the middle */
    bool overwrite;
    const tl_affine *placement; /* takes the place of `grid`, and the slices then follow the world's axes */
} tl_preview_options;

static inline tl_preview_options tl_preview_defaults(void)
{
    tl_preview_options options = {sizeof options, NULL, {TL_UNSET, TL_UNSET}, {-1, -1, -1}, false, NULL};
    return options;
}

/* Writes a PNG of three orthogonal slices, with a grey scale. */
TL_API tl_status tl_write_preview(const char *path, const tl_array *volume, const tl_preview_options *options,
                                  tl_error *error);

/* The same for a volume in a file, of which it reads only what the slices pass through. */
TL_API tl_status tl_write_file_preview(const char *path, tl_reader *volume, const tl_preview_options *options,
                                       tl_error *error);

/* Writes a PNG of the source, the detector and the volume: from above, from the side and in view 0. */
TL_API tl_status tl_write_scan_plot(const char *path, const tl_scan *scan, const tl_grid *grid,
                                    bool overwrite, tl_error *error);

#endif
