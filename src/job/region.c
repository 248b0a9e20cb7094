/* The grid that a job fills, and how it lies in the scan. */
#include "geometry/grid.h"
#include "io/reader.h"
#include "job/job.h"
#include <tomolith/radiograph.h>

#include <inttypes.h>
#include <math.h>

tl_status tl_grid_select(tl_grid *grid, const tl_grid *asked, const int64_t slices[2], tl_error *error)
{
    for (int axis = 0; axis < 3 && asked; axis++) {
        if (asked->voxel[axis] > 0) {
            double voxels = round((double)grid->size[axis] * grid->voxel[axis] / asked->voxel[axis]);
            bool one_plane = grid->size[axis] == 1;
            if (!one_plane) grid->size[axis] = (int64_t)fmin(fmax(voxels, 1), 1e18);
            grid->voxel[axis] = asked->voxel[axis];
        }
        if (asked->size[axis] > 0) grid->size[axis] = asked->size[axis];
        if (asked->centre[axis] != TL_UNSET) grid->centre[axis] = asked->centre[axis];
    }
    if (!slices) return TL_OK;
    const int64_t count = grid->size[2], first = slices[0], end = slices[1] ? slices[1] : count;
    if (first < 0 || first >= end || end > count)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the slices (--slices) go past the grid, whose slices are 0:%" PRId64, count);
    grid->centre[2] += ((double)first + (double)end - (double)count) / 2 * grid->voxel[2];
    grid->size[2] = end - first;
    return TL_OK;
}

/* The one that the files state or that covers the field of view, after cropping and binning. */
static tl_status usual_grid(tl_job *job, tl_error *error)
{
    const tl_grid *asked = &job->settings.region;
    const bool is_stated =
        job->settings.like || (asked->size[0] && asked->voxel[0] > 0 && asked->centre[0] != TL_UNSET);
    job->grid = job->given.projections ? tl_grid_defaults() : job->data.grid;
    if (job->given.projections && !is_stated) TL_TRY(tl_scan_fit_grid(job->data.scan, &job->grid, error));
    const tl_corrections *steps = &job->settings.corrections;
    const bool changes_detector = steps->bin != 1 || steps->crop_columns[0] || steps->crop_columns[1] ||
                                  steps->crop_rows[0] || steps->crop_rows[1];
    if (!changes_detector) return TL_OK;
    return tl_prepare_scan(job->data.scan, steps, &job->corrected, is_stated ? NULL : &job->grid, error);
}

static tl_status take_grid_of(tl_job *job, const char *path, tl_affine *placement, tl_error *error)
{
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    job->grid = reader->info.grid;
    *placement = reader->info.placement;
    const tl_status status = reader->info.has_grid
                                 ? tl_inputs_add_reader(&job->inputs, reader, error)
                                 : TL_FAIL(error, TL_ERROR_INPUT, "%s states no voxel size, which %s needs",
                                           path, tl_job_spell(job, "like").text);
    tl_reader_free(reader);
    return status;
}

tl_status tl_job_settle_grid(tl_job *job, tl_error *error)
{
    const tl_job_settings *asked = &job->settings;
    tl_affine placement;
    TL_TRY(usual_grid(job, error));
    if (asked->like) TL_TRY(take_grid_of(job, asked->like, &placement, error));
    TL_TRY(tl_grid_select(&job->grid, &asked->region, NULL, error));
    if (asked->like || tl_job_uses(job, tl_job_find(job, "rotate"))) {
        const tl_status status =
            tl_scan_orient(job->data.scan, &job->grid, asked->rotate, asked->like ? &placement : NULL,
                           &job->oriented, &job->frame, error);
        TL_TRY(tl_blame(error, status, asked->like ? asked->like : tl_job_spell(job, "rotate").text));
    }
    TL_TRY(tl_grid_select(&job->grid, NULL, asked->slices, error));
    return tl_check_grid(&job->grid, error);
}
