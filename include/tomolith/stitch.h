/* Joining volumes that overlap into one. docs/stitching.md is the guide. */
#ifndef TOMOLITH_STITCH_H
#define TOMOLITH_STITCH_H

#include "files.h"
#include "sample.h"

enum { TL_MAX_STITCHED = 256 };

/* It has a reader or values, which must last as long as the plan. */
typedef struct tl_stitch_part {
    size_t size;
    tl_reader *reader;
    const tl_array *values;     /* [z][y][x], on the host */
    const char *name;           /* for messages; NULL: the reader's, or the part's number */
    const tl_affine *placement; /* NULL: the reader's, or voxels of 1 mm around the origin */
    double shift[3];            /* millimetres that are added to the placement, such as a stage's travel */
    /* The scan that it was reconstructed from, in the frame of the placement, which says what voxels lack
     * rays. NULL: the one in the reader's recipe, if there is one. */
    const tl_scan *scan;
} tl_stitch_part;

static inline tl_stitch_part tl_stitch_part_defaults(void)
{
    tl_stitch_part part = {sizeof part, NULL, NULL, NULL, NULL, {0, 0, 0}, NULL};
    return part;
}

typedef struct tl_stitch_options {
    size_t size;
    bool registration;   /* if false, the parts stay where they are placed */
    bool keep_unmatched; /* a placed part that does not match its neighbour stays there, and is no error */
    tl_interpolation interpolation;
    const tl_space *like; /* the output's voxels; NULL: the first part's, over all the parts */
    tl_progress progress;
    void *progress_user;
} tl_stitch_options;

static inline tl_stitch_options tl_stitch_defaults(void)
{
    tl_stitch_options options = {sizeof options, true, false, TL_INTERPOLATION_CUBIC, NULL, NULL, NULL};
    return options;
}

/* A plan. It needs its context for as long as it lives. */
typedef struct tl_stitch tl_stitch;

/* Finds where each part lies: the first stays, and each other is moved rigidly onto a neighbour. Parts that
 * all have the same place are taken as a stack in their order, whose overlaps along z are searched for. */
TL_API tl_status tl_stitch_create(tl_context *context, const tl_stitch_part *parts, int64_t count,
                                  const tl_stitch_options *options, tl_stitch **stitch, tl_error *error);
TL_API void tl_stitch_free(tl_stitch *stitch);

typedef struct tl_stitched_part {
    tl_affine placement; /* where it lies in the end */
    double shift[3];     /* of its centre from where it was placed, in millimetres */
    double degrees;      /* that it was turned by */
    int64_t neighbour;   /* the part that it was joined to; -1 for the first, and without registration */
    bool matches;        /* that neighbour */
    double correlation;  /* with it */
} tl_stitched_part;

/* Every pointer belongs to the plan or to a part. */
typedef struct tl_stitch_info {
    size_t size;
    tl_space output;
    bool has_grid;    /* the parts state their voxel size */
    tl_type type;     /* the parts' own if they agree, or else float32 */
    const char *unit; /* or NULL */
    int64_t count;
    const tl_stitched_part *parts;
} tl_stitch_info;

static inline tl_stitch_info tl_stitch_info_defaults(void)
{
    tl_stitch_info info;
    memset(&info, 0, sizeof info);
    info.size = sizeof info;
    return info;
}

TL_API void tl_stitch_describe(const tl_stitch *stitch, tl_stitch_info *info);

/* Each blends the parts in slabs, within the context's memory. `volume` is on the host, and of any type. The
 * writer is empty, and is left to be finished. `progress` may be NULL. */
TL_API tl_status tl_stitch_to_array(tl_stitch *stitch, const tl_array *volume, tl_progress progress,
                                    void *progress_user, tl_error *error);
TL_API tl_status tl_stitch_to_file(tl_stitch *stitch, tl_writer *volume, tl_progress progress,
                                   void *progress_user, tl_error *error);

#endif
