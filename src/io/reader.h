/* What every format, series and view implements in order to be read. */
#pragma once

#include "io/inputs.h"
#include "io/numbering.h"
#include "io/samples.h"
#include <tomolith/files.h>
#include <tomolith/sample.h>

typedef struct tl_reader_kind {
    /* The region is inside the array. */
    tl_status (*read)(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error);
    /* Releases what the reader holds, but not the reader, which may have opened only in part; or NULL. */
    void (*close)(tl_reader *reader);
    /* It passes regions on to other readers or to chunks, so it takes any `into`, and its sentences name the
     * file. Any other reader gets only contiguous arrays of its own type. */
    bool delegates;
} tl_reader_kind;

/* A format reads a vector image as one of three axes, whose channels lengthen its rows or add to its frames.
 */
typedef struct tl_channel_layout {
    int32_t count;
    bool planar;
    bool ras; /* the channels are x, y and z of a vector, in RAS */
} tl_channel_layout;

/* The first field of each kind's own struct. */
struct tl_reader {
    const tl_reader_kind *kind;
    char *name;
    tl_file_info info;
    tl_channel_layout layout;
    char *recipe, *unit; /* what `info` points at, unless that is another reader's */
    bool concurrent;     /* its kind's `read` may run on several threads at once */
    bool is_nonlinear;   /* its frames are radiographs whose values are not in proportion to the intensity */
    tl_reader *inner;    /* the reader that a view shows and owns; or NULL */
    int64_t piece[3];    /* the shape of what it decodes at once, if it cannot read less; or zeros */
    int64_t threads;
    tl_pool *pool;
    tl_inputs inputs; /* its own file is listed for it; a format lists any other that it reads */
};

/* A zeroed struct of `bytes` that starts with a tl_reader. On failure it leaves a sentence and returns NULL.
 * Whoever asked for a reader to be opened frees it, whether or not that succeeded. */
tl_reader *tl_reader_new(const tl_reader_kind *kind, size_t bytes, const char *name, tl_error *error);

/* Adds the files that it and its inner readers read. `reader` may be NULL. */
tl_status tl_list_reader_inputs(tl_inputs *inputs, const tl_reader *reader, tl_error *error);

/* The same for what a reader of `path` would read, or else for that one file. */
tl_status tl_list_array_inputs(tl_inputs *inputs, const char *path, tl_error *error);

/* With 0, one for each core. */
void tl_reader_set_threads(tl_reader *reader, int64_t threads);
/* Made when it is first asked for. It is NULL, and the caller works alone, if that fails. */
tl_pool *tl_reader_pool(tl_reader *reader);

/* How many rows of a frame it decodes in order to give one; or 0 if it reads them as they lie. */
int64_t tl_reader_decoded_rows(const tl_reader *reader);

/* Keeps copies of the texts, each of which may be NULL or empty. */
tl_status tl_reader_set_texts(tl_reader *reader, const char *recipe, const char *unit, tl_error *error);

/* Checks the shape, and gives the reader the default grid. */
tl_status tl_reader_set_array(tl_reader *reader, const char *format, tl_type type, const int64_t shape[3],
                              tl_error *error);

/* The same for a vector image, whose channels `shape` leaves out. */
tl_status tl_reader_set_vectors(tl_reader *reader, const char *format, tl_type type, const int64_t shape[3],
                                tl_channel_layout layout, tl_error *error);

/* Fails if it is singular. */
tl_status tl_reader_set_placement(tl_reader *reader, const tl_affine *placement, tl_error *error);

/* Takes what a file states, unless it makes no sense. */
void tl_reader_set_grid(tl_reader *reader, const double voxel[3], const double centre[3]);

/* A reader of one block of uncompressed samples. */
typedef struct tl_block_reader {
    tl_reader reader;
    tl_input input;
    tl_samples samples;
} tl_block_reader;

/* Opens the file, and leaves the array and `samples` to the format. */
tl_status tl_block_reader_open(const char *path, tl_reader **reader, tl_error *error);

/* What is asked of the names of a series. */
typedef struct tl_numbering {
    bool is_free; /* they need not count evenly */
    /* If its files are not one series, it is tried again without those that these name; or NULL. */
    const char *flats, *darks;
} tl_numbering;

/* As tl_reader_open, with complete options. */
tl_status tl_open_array(const char *path, const tl_reader_options *options, tl_numbering numbering,
                        tl_reader **reader, tl_error *error);
tl_status tl_open_series(const char *path, const tl_reader_options *options, tl_numbering numbering,
                         tl_reader **reader, tl_error *error);

/* Where the frames stand; or NULL if `reader` is no series. */
const tl_places *tl_series_places(const tl_reader *reader);

/* Fills `shape` if `path` opens as an array. Only a want of memory is a failure. */
tl_status tl_probe_shape(const char *path, int64_t shape[3], tl_error *error);

/* These three replace `*reader` by a view that owns it, and leave it as it is if they fail. */
tl_status tl_reader_swap_axes(tl_reader **reader, int first, int second, tl_error *error);
tl_status tl_reader_flip(tl_reader **reader, bool rows, bool columns, tl_error *error);
/* The frames whose key is `wanted`. If there are none, it frees `*reader` and leaves NULL. */
tl_status tl_reader_select(tl_reader **reader, const double *keys, double wanted, tl_error *error);

/* Keeps the rows that it reads from `source`, for as long as their bytes can be taken off `*room`. It owns
 * neither. */
tl_status tl_open_cache(tl_reader *source, int64_t *room, tl_reader **reader, tl_error *error);

/* One frame of the same size as those of `shape`, whose every sample is `level`. */
tl_status tl_open_constant(const char *name, double level, const int64_t shape[3], tl_reader **reader,
                           tl_error *error);

/* Where a format's reader has channels or a value scale, this replaces it by a view that applies them. */
tl_status tl_reader_interpret(tl_reader **reader, bool stored_values, tl_error *error);

/* The narrowest type that holds the real values of stored ones from `lowest` to `highest`. */
tl_type tl_type_for_scale(const tl_value_scale *scale, double lowest, double highest);

/* The whole array as doubles, for free(). */
tl_status tl_reader_load(tl_reader *reader, double **values, tl_error *error);

/* How many frames of this shape to convert at a time. */
static inline int64_t tl_staged_frames(const int64_t shape[3], tl_type type)
{
    enum { STAGE_BYTES = 16 << 20 };
    return tl_clamp(STAGE_BYTES / (tl_byte_count(shape, type) / shape[0]), 1, shape[0]);
}
