/* The reconstruct command's flags for slices in any orientation. */
#include "reconstruct_job.h"

#include "support/arrays.h"
#include "support/inputs.h"

typedef struct orientation {
    const char *like_file;
    double degrees[3];
    tl_scan *scan;
    tl_affine frame;
} orientation;

static void declare(reconstruct_job *job, void *state)
{
    orientation *self = state;
    const cli_flag flags[] = {
        {"rotate", "X,Y,Z", "Degrees to turn the object about the volume's centre: about x, then y, then z",
         .reals = self->degrees, .count = 3},
        {"like", "FILE", "An image whose grid and directions the volume takes", .text = &self->like_file},
    };
    add_reconstruct_flags(job, flags, COUNT_OF(flags));
}

static tl_status plan(cli_run *run, reconstruct_job *job, void *state)
{
    orientation *self = state;
    tl_file_info like = {0};
    if (self->like_file) {
        tl_reader *reader = NULL;
        const tl_status status = cli_open_reader(run, self->like_file, NULL, &reader);
        if (status == TL_OK) like = cli_describe(reader);
        tl_reader_free(reader);
        TRY(status);
        if (!like.has_grid)
            return cli_refuse(run, "%s states no voxel size, which --like needs", self->like_file);
        job->data.grid = like.grid;
    } else if (self->degrees[0] == 0 && self->degrees[1] == 0 && self->degrees[2] == 0) {
        return TL_OK;
    }
    tl_grid whole = job->data.grid;
    TRY(cli_apply_region(run, &(cli_region){.grid = job->region.grid}, &whole));
    TRY(cli_blame(run,
                  tl_scan_orient(job->data.scan, &whole, self->degrees,
                                 like.has_grid ? &like.placement : NULL, &self->scan, &self->frame,
                                 &run->error),
                  self->like_file ? self->like_file : "--rotate"));
    job->oriented = self->scan;
    job->frame = self->like_file ? &self->frame : NULL;
    return TL_OK;
}

static void describe(const reconstruct_job *job, const void *state, json_t *summary)
{
    (void)job;
    const orientation *self = state;
    json_object_set_new(summary, "rotate",
                        json_pack("[fff]", self->degrees[0], self->degrees[1], self->degrees[2]));
    json_object_set_new(summary, "like", cli_string(self->like_file));
}

static void release(void *state) { tl_scan_free(((orientation *)state)->scan); }

const reconstruct_part ORIENTATION_PART = {.state_size = sizeof(orientation),
                                           .declare = declare,
                                           .plan = plan,
                                           .describe = describe,
                                           .release = release};
