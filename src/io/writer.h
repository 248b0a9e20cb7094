/* What every format implements in order to be written. */
#pragma once

#include "io/output.h"
#include "io/samples.h"
#include <tomolith/files.h>

typedef struct tl_writer_kind {
    /* `frames` is contiguous, has the file's type, and follows the `written` frames before it. Its rows hold
     * all the channels, side by side. */
    tl_status (*append)(tl_writer *writer, const tl_array *frames, tl_error *error);
    /* Completes the output and gives it its name. */
    tl_status (*commit)(tl_writer *writer, tl_error *error);
    /* Releases `state`; or NULL. */
    void (*close)(tl_writer *writer);
} tl_writer_kind;

struct tl_writer {
    const tl_writer_kind *kind;
    void *state; /* the kind's own */
    char *name;
    tl_type type;
    int64_t shape[3], written;
    int32_t channels, axes;
    tl_grid grid;
    tl_affine placement; /* these two agree, and are the defaults unless `has_grid` */
    double slope, offset;
    char *recipe, *unit; /* or NULL */
    bool has_grid, overwrite, compress;
    bool ended;       /* by tl_writer_finish, or by a failed write */
    tl_output output; /* open before a format starts; a series has its own */
};

enum { TL_MAX_RECIPE_BYTES = 1 << 20, TL_MAX_UNIT_BYTES = 64 };

static inline bool tl_writer_is_scaled(const tl_writer *writer)
{
    return writer->slope != 1 || writer->offset != 0;
}

static inline int64_t tl_writer_bytes(const tl_writer *writer)
{
    return tl_byte_count(writer->shape, writer->type) * writer->channels;
}

/* As tl_writer_open, but a # in the name is only a character. */
tl_status tl_writer_open_one(const char *path, tl_type type, const int64_t shape[3],
                             const tl_writer_options *options, tl_writer **writer, tl_error *error);

/* The `commit` of a format that has nothing to add after its last frame. */
tl_status tl_commit_file(tl_writer *writer, tl_error *error);

/* For formats whose samples follow a header: it claims their room, and appends them from `offset`. */
tl_status tl_start_block(tl_writer *writer, int64_t offset, tl_error *error);

/* Writes each frame to a file of its own, with its number in place of the run of # in the name. */
tl_status tl_start_series(tl_writer *writer, tl_error *error);

/* Checks a grid, and that it has the size of a [z][y][x] array. */
tl_status tl_check_grid_of_array(const tl_grid *grid, const int64_t shape[3], tl_error *error);
