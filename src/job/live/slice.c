/* One live slice. */
#include "core/memory.h"
#include "geometry/grid.h"
#include "job/live/live.h"

#include <math.h>
#include <stdlib.h>

static tl_grid plane_of(tl_grid grid, const tl_slice_options *asked)
{
    const int axis = asked->axis;
    const int64_t count = grid.size[axis], middle = count / 2;
    const double index = asked->position == TL_UNSET
                             ? (double)middle
                             : round((asked->position - tl_grid_position(&grid, axis, 0)) / grid.voxel[axis]);
    grid.centre[axis] = tl_grid_position(&grid, axis, fmin(fmax(index, 0), (double)count - 1));
    grid.size[axis] = 1;
    return grid;
}

static tl_status reconstruct_sharp(const tl_live *self, tl_job *job, const tl_grid *grid,
                                   const tl_array *volume, tl_error *error)
{
    const tl_array *kept = self->resident;
    job->settings.method = 0;
    job->grid = *grid;
    if (kept[TL_STACK_PROJECTIONS].data) job->given.projections = &kept[TL_STACK_PROJECTIONS];
    if (kept[TL_STACK_FLATS].data) job->arrays[TL_JOB_FLATS] = &kept[TL_STACK_FLATS];
    if (kept[TL_STACK_DARKS].data) job->arrays[TL_JOB_DARKS] = &kept[TL_STACK_DARKS];
    return tl_job_run(job, volume, error);
}

static tl_status draw(tl_live *self, const tl_slice_options *asked, const tl_trial *trial, tl_grid *grid,
                      tl_error *error)
{
    *grid = plane_of(trial->job->grid, asked);
    if (asked->coarse) {
        TL_TRY(tl_update_coarse(self, trial, error));
        TL_TRY(tl_coarsen_plane(self, trial, grid, error));
    }
    tl_array volume = tl_host_array(NULL, TL_FLOAT32, grid->size[2], grid->size[1], grid->size[0]);
    free(self->slice);
    volume.data = self->slice = tl_allocate_aligned(tl_element_count(volume.shape), sizeof(float), error);
    if (!volume.data) return TL_ERROR_MEMORY;
    return asked->coarse ? tl_reconstruct_coarse(self, trial, grid, &volume, error)
                         : reconstruct_sharp(self, trial->job, grid, &volume, error);
}

tl_status tl_live_slice(tl_live *live, const tl_slice_options *options, tl_grid *grid, const float **values,
                        tl_error *error)
{
    if (!live || !grid || !values)
        return TL_FAIL(error, TL_ERROR_INPUT, "a live slice needs a place for its grid and its values");
    tl_slice_options asked = tl_slice_defaults();
    TL_TRY(tl_import_sized(&asked, options, error));
    if (asked.axis < 0 || asked.axis > 2 || isnan(asked.position))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a slice lies across x, y or z, at a position that is a number");
    tl_context context = tl_live_context(live);
    tl_trial trial = {.progress = {asked.progress, asked.progress_user, 0, 1}};
    tl_status status = tl_live_plan(live, live->options, &context, !asked.coarse, &trial, error);
    if (status == TL_OK) status = draw(live, &asked, &trial, grid, error);
    tl_trial_free(&trial);
    *values = status == TL_OK ? live->slice : NULL;
    return status;
}
