/* The geometry that a volume's recipe records. */
#include "geometry/grid.h"
#include "job/json/json.h"
#include "job/stitch.h"

static bool read_scan(json_t *stored, tl_scan_options *scan)
{
    const char *beam = NULL;
    json_int_t views = 0, rows = 0, columns = 0;
    if (json_unpack(stored, "{s:s, s:I, s:I, s:I, s:[FF], s:F, s:F, s:F, s:F, s:F, s?F, s?F}", "beam", &beam,
                    "views", &views, "rows", &rows, "columns", &columns, "pixel", &scan->pixel[0],
                    &scan->pixel[1], "axis_column", &scan->axis_column, "central_row", &scan->central_row,
                    "roll", &scan->roll_degrees, "feed", &scan->feed, "axis_tilt", &scan->axis_tilt_degrees,
                    "source_to_axis", &scan->source_to_axis, "source_to_detector",
                    &scan->source_to_detector) != 0)
        return false;
    scan->beam = strcmp(beam, "cone") == 0 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
    scan->views = views;
    scan->rows = rows;
    scan->columns = columns;
    return true;
}

static bool read_upright_grid(json_t *recipe, tl_grid *grid)
{
    json_int_t size[3];
    double *voxel = grid->voxel, *centre = grid->centre, turn[3] = {0};
    if (json_unpack(recipe, "{s:{s:[III], s:[FFF], s:[FFF]}, s?[FFF]}", "grid", "size", size, size + 1,
                    size + 2, "voxel", voxel, voxel + 1, voxel + 2, "centre", centre, centre + 1, centre + 2,
                    "rotate", turn, turn + 1, turn + 2) != 0)
        return false;
    for (int i = 0; i < 3; i++) grid->size[i] = size[i];
    return turn[0] == 0 && turn[1] == 0 && turn[2] == 0 && !json_is_string(json_object_get(recipe, "like")) &&
           tl_check_grid(grid, NULL) == TL_OK;
}

tl_status tl_recipe_geometry(const char *recipe, tl_scan_options *scan, tl_grid *grid, tl_error *error)
{
    json_t *parsed = NULL;
    TL_TRY(tl_json_load_recipe(recipe, &parsed, error));
    json_t *cropped = json_object_get(json_object_get(parsed, "corrections"), "scan");
    if (!read_scan(cropped ? cropped : json_object_get(parsed, "scan"), scan) ||
        !read_upright_grid(parsed, grid))
        scan->views = 0;
    json_decref(parsed);
    return TL_OK;
}
