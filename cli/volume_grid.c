#include "volume_grid.h"

#include "support/arrays.h"
#include "support/report.h"

#include <math.h>

/* TIFF keeps a voxel size to about seven digits, and people type fewer. */
static const double SAME_VOXEL = 1e-5, SAME_PLACE_IN_VOXELS = 1e-3;

static bool same_voxel(const tl_grid *a, const tl_grid *b)
{
    for (int axis = 0; axis < 3; axis++)
        if (fabs(a->voxel[axis] - b->voxel[axis]) > SAME_VOXEL * b->voxel[axis]) return false;
    return true;
}

static bool same_centre(const tl_grid *a, const tl_grid *b)
{
    for (int axis = 0; axis < 3; axis++)
        if (fabs(a->centre[axis] - b->centre[axis]) > SAME_PLACE_IN_VOXELS * b->voxel[axis]) return false;
    return true;
}

static bool same_size(const tl_grid *a, const tl_grid *b)
{
    return memcmp(a->size, b->size, sizeof a->size) == 0;
}

bool same_grid(const tl_grid *a, const tl_grid *b)
{
    return same_size(a, b) && same_voxel(a, b) && same_centre(a, b);
}

tl_affine placement_of(const volume_grid *space)
{
    const tl_grid *grid = &space->grid;
    const tl_affine *own = &space->directions;
    tl_affine placement = {
        {{0, 0, 0, grid->centre[0]}, {0, 0, 0, grid->centre[1]}, {0, 0, 0, grid->centre[2]}}};
    for (int axis = 0; axis < 3; axis++) {
        double length = hypot(hypot(own->rows[0][axis], own->rows[1][axis]), own->rows[2][axis]);
        for (int row = 0; row < 3; row++) {
            placement.rows[row][axis] = own->rows[row][axis] / length * grid->voxel[axis];
            placement.rows[row][3] -= placement.rows[row][axis] * (double)(grid->size[axis] - 1) / 2;
        }
    }
    return placement;
}

/* A file that states only its voxel size reads as centred on the origin. */
static bool is_placed(const tl_grid *own)
{
    return own->centre[0] != 0 || own->centre[1] != 0 || own->centre[2] != 0;
}

static cli_text triple(const double values[3])
{
    return cli_format("[%.7g, %.7g, %.7g]", values[0], values[1], values[2]);
}

static tl_status check_agreement(cli_run *run, const char *scan_file, const tl_grid *stated,
                                 const char *volume_file, const tl_file_info *file)
{
    const tl_grid *own = &file->grid;
    if (stated->size[0] > 0 && !same_size(stated, own))
        return cli_refuse(run, "%s has %s voxels along x, y and z, but %s gives %s under [volume]",
                          volume_file, cli_shape_text(own->size).text, scan_file,
                          cli_shape_text(stated->size).text);
    if (!file->has_grid) return TL_OK;
    if (stated->voxel[0] > 0 && !same_voxel(stated, own))
        return cli_refuse(run, "%s has voxels of %s mm, but %s gives %s under [volume]", volume_file,
                          triple(own->voxel).text, scan_file, triple(stated->voxel).text);
    if (is_placed(own) && stated->centre[0] != TL_UNSET && !same_centre(stated, own))
        return cli_refuse(run, "%s is centred on %s, but %s gives %s under [volume]", volume_file,
                          triple(own->centre).text, scan_file, triple(stated->centre).text);
    return TL_OK;
}

tl_status stated_grid(cli_run *run, const char *scan_file, const char *volume_file, const tl_reader *reader,
                      volume_grid *found)
{
    tl_grid *grid = &found->grid;
    *grid = tl_grid_defaults();
    if (scan_file) TRY(tl_grid_load(scan_file, grid, &run->error));
    found->source = grid->voxel[0] > 0 ? GRID_FROM_SCAN_FILE : GRID_BY_DEFAULT;
    if (!reader) return TL_OK;
    tl_file_info file = cli_describe(reader);
    TRY(cli_expect_one_channel(run, volume_file, reader));
    found->has_directions = file.has_grid;
    found->directions = file.placement;
    TRY(check_agreement(run, scan_file, grid, volume_file, &file));
    memcpy(grid->size, file.grid.size, sizeof grid->size);
    if (file.has_grid && grid->voxel[0] == 0) {
        memcpy(grid->voxel, file.grid.voxel, sizeof grid->voxel);
        found->source = GRID_FROM_VOLUME_FILE;
    }
    if (grid->centre[0] == TL_UNSET && (found->source == GRID_FROM_VOLUME_FILE || is_placed(&file.grid)))
        memcpy(grid->centre, file.grid.centre, sizeof grid->centre);
    return TL_OK;
}

tl_status fitted_grid(cli_run *run, const char *scan_file, const tl_scan *scan, const char *volume_file,
                      const tl_reader *reader, volume_grid *found)
{
    TRY(stated_grid(run, scan_file, volume_file, reader, found));
    return cli_blame(run, tl_scan_fit_grid(scan, &found->grid, &run->error), scan_file);
}
