/* What every format implements in order to be written. */
#pragma once

#include "io/draft.h"
#include "io/inputs.h"
#include "io/output.h"
#include "io/samples.h"
#include <tomolith/files.h>

/* It has one of `write` and `append`. Their `frames` are contiguous and have the file's type, with all the
 * channels side by side in each row. */
typedef struct tl_writer_kind {
    /* Frames at any index. */
    tl_status (*write)(tl_writer *writer, int64_t first, const tl_array *frames, tl_error *error);
    /* The frames that follow the `written` ones. */
    tl_status (*append)(tl_writer *writer, const tl_array *frames, tl_error *error);
    /* Some rows of some frames, where the writer `takes_rows`; or NULL. */
    tl_status (*write_rows)(tl_writer *writer, const int64_t start[3], const tl_array *rows, tl_error *error);
    /* Adds what follows from all the frames; or NULL. A kill may interrupt it, and it then runs again. */
    tl_status (*complete)(tl_writer *writer, tl_error *error);
    /* Gives the output its name. In a kind that has `write`, it too may run again. */
    tl_status (*commit)(tl_writer *writer, tl_error *error);
    /* Releases `state`; or NULL. */
    void (*close)(tl_writer *writer);
} tl_writer_kind;

/* Where the samples lie in a single file. */
typedef struct tl_layout {
    int64_t offset;
    int64_t brick[3]; /* or zeros, for frames end to end */
} tl_layout;

typedef struct tl_uuid {
    uint8_t bytes[16];
} tl_uuid;

struct tl_writer {
    const struct tl_format *format;
    const tl_writer_kind *kind;
    void *state; /* the kind's own */
    char *name;
    tl_type type;
    int64_t shape[3], written;
    int64_t rows_written; /* by tl_writer_write_rows */
    int32_t channels, axes;
    tl_time_axis time; /* whose unit lasts only until the format has started */
    tl_grid grid;
    tl_affine placement; /* these two agree, and are the defaults unless `has_grid` */
    double slope, offset;
    tl_value_scale packing; /* the part of that scale that the writer applies itself, unless its slope is 0 */
    bool knows_range;
    tl_value_range seen; /* so far, if it does not */
    char *recipe, *unit; /* or NULL */
    bool has_grid, overwrite, compress;
    bool takes_rows;  /* each frame lies in one plain run of bytes */
    bool ended;       /* by tl_writer_finish, or by a failed write */
    tl_output output; /* open before a format of one file starts */
    tl_draft draft;   /* open if the writer is shared, or has many files */
    tl_layout layout;
    tl_uuid identity; /* tells it from every other output, where the format needs that; a series has one */
    int64_t index;    /* in its series */
    tl_pool *pool;
    tl_inputs inputs; /* which may not change before the output is finished */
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

/* Of one of its volumes. */
static inline void tl_writer_volume_shape(const tl_writer *writer, int64_t shape[3])
{
    memcpy(shape, writer->shape, sizeof writer->shape);
    shape[0] /= writer->time.volumes;
}

/* Chooses how an integer type keeps values in `range`, which may be NULL. `has_room` is for a value scale. */
tl_status tl_writer_fit_scale(tl_writer *writer, const tl_value_range *range, bool has_room, tl_error *error);

/* Into the file's type. It refuses values that would be clipped. */
tl_status tl_writer_convert(tl_writer *writer, const tl_array *to, const tl_array *from, tl_error *error);

/* Once all the frames are in, refuses values that were rounded away. */
tl_status tl_writer_check_rounding(const tl_writer *writer, tl_error *error);

/* As tl_writer_open, for an output that several processes or several runs write. Whatever they put in
 * `draft.folder` goes with it. tl_writer_finish leaves it to the caller to know that every frame is there,
 * and if `draft.whole` is set, it is all that is left to call. */
tl_status tl_writer_open_shared(const char *path, tl_type type, const int64_t shape[3],
                                const tl_writer_options *options, tl_draft_role role, tl_writer **writer,
                                tl_error *error);

/* As tl_writer_guard, for the files of one reader. */
tl_status tl_writer_guard_reader(tl_writer *writer, const tl_reader *reader, tl_error *error);

/* Whether the format takes frames only in order, from one process and in one run. */
static inline bool tl_writer_is_sequential(const tl_writer *writer) { return writer->kind->append != NULL; }

/* As tl_writer_append, at any index. The output's bytes do not depend on the order of the calls. */
tl_status tl_writer_write(tl_writer *writer, int64_t first, const tl_array *frames, tl_error *error);

/* Whether the writer is still empty, and takes the rows of its one channel in any order. */
bool tl_writer_takes_rows(const tl_writer *writer);

/* Writes some rows of some frames, in any order, from a contiguous array of the file's type. */
tl_status tl_writer_write_rows(tl_writer *writer, const int64_t start[3], const tl_array *rows,
                               tl_error *error);

/* Waits until what this process has written is on the disk. */
tl_status tl_writer_sync(tl_writer *writer, tl_error *error);

/* As tl_writer_free, but an unfinished draft stays, unless it is of no use to a later run. */
void tl_writer_abandon(tl_writer *writer);

/* As tl_writer_open, but a # in the name is only a character. */
tl_status tl_writer_open_one(const char *path, tl_type type, const int64_t shape[3],
                             const tl_writer_options *options, tl_writer **writer, tl_error *error);

/* The same for one frame of a series. It is written at `temporary`, and left there by tl_writer_abandon. */
tl_status tl_writer_open_member(const tl_writer *series, int64_t index, const char *path,
                                const char *temporary, const tl_writer_options *options, tl_writer **writer,
                                tl_error *error);

/* The `commit` of a format that has nothing to add after its last frame. */
tl_status tl_commit_file(tl_writer *writer, tl_error *error);

/* For formats whose samples follow a header: it claims their room, and writes them from `offset`. */
tl_status tl_start_block(tl_writer *writer, int64_t offset, tl_error *error);

/* The same for a file that already has its room, and whose `layout` is set. */
void tl_use_layout(tl_writer *writer);

/* Writes each frame to a file of its own, with its number in place of the run of # in the name. */
tl_status tl_start_series(tl_writer *writer, tl_error *error);

/* Checks a grid, and that it has the size of a [z][y][x] array. */
tl_status tl_check_grid_of_array(const tl_grid *grid, const int64_t shape[3], tl_error *error);
