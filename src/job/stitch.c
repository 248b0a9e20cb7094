/* Plans a stitching: takes in the parts, has them aligned, and lays the output's voxels around them. */
#include "job/stitch.h"

#include "core/memory.h"
#include "estimate/stitch/align.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdlib.h>

static tl_status trust_its_scan(tl_piece *piece, const tl_scan *given, tl_error *error)
{
    const tl_file_info *info = &piece->reader.info;
    tl_scan_options scan = tl_scan_defaults();
    if (given) {
        tl_scan_describe(given, &scan);
        if (scan.degrees) tl_trust_scan(&piece->trust, &scan, &info->placement);
        return TL_OK;
    }
    tl_grid grid;
    TL_TRY(tl_recipe_geometry(info->recipe, &scan, &grid, error));
    if (scan.views == 0 || memcmp(grid.size, info->grid.size, sizeof grid.size) != 0) return TL_OK;
    const tl_affine placement = tl_placement_of_grid(&grid);
    tl_trust_scan(&piece->trust, &scan, &placement);
    return TL_OK;
}

static tl_status open_piece(tl_piece *piece, const tl_stitch_part *theirs, int64_t index, tl_error *error)
{
    tl_stitch_part part = tl_stitch_part_defaults();
    TL_TRY(tl_import_sized(&part, theirs, error));
    char number[32];
    snprintf(number, sizeof number, "volume %" PRId64, index);
    TL_TRY(tl_piece_open(piece, part.reader, part.values,
                         part.name     ? part.name
                         : part.reader ? part.reader->name
                                       : number,
                         error));
    if (part.placement)
        TL_TRY(tl_blame(error, tl_reader_set_placement(&piece->reader, part.placement, error), piece->name));
    TL_TRY(trust_its_scan(piece, part.scan, error));
    tl_affine *placement = &piece->reader.info.placement;
    for (int i = 0; i < 3; i++) placement->rows[i][3] += part.shift[i];
    return tl_blame(error, tl_check_affine(placement, "its placement", error), piece->name);
}

static tl_status take_meaning(tl_stitch *self, tl_error *error)
{
    tl_stitch_info *info = &self->info;
    const tl_piece *first = self->pieces, *with_unit = NULL;
    info->has_grid = first->reader.info.has_grid;
    info->type = first->type;
    for (const tl_piece *piece = first; piece < first + info->count; piece++) {
        const char *unit = piece->reader.info.values.unit;
        if (piece->reader.info.has_grid != info->has_grid)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s states its voxel size, but %s does not",
                           (info->has_grid ? first : piece)->name, (info->has_grid ? piece : first)->name);
        if (unit && with_unit && !tl_is_unit(unit, info->unit))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s is in %s, but %s is in %s", with_unit->name, info->unit,
                           piece->name, unit);
        if (unit) with_unit = piece, info->unit = unit;
        if (piece->type != info->type) info->type = TL_FLOAT32;
    }
    return TL_OK;
}

/* Files that do not know their place all have the same centre, or the same first voxel. */
static bool is_stack(const tl_stitch *self)
{
    const double rounding = 1e-3;
    const tl_affine to_first = tl_affine_inverse(&self->pieces->reader.info.placement);
    bool share_centre = true, share_corner = true;
    for (const tl_piece *piece = self->pieces; piece < self->pieces + self->info.count; piece++) {
        const tl_affine map = tl_affine_after(&to_first, &piece->reader.info.placement);
        for (int i = 0; i < 9; i++)
            if (fabs(map.rows[i / 3][i % 3] - (i % 4 == 0)) > rounding) return false;
        const tl_vector centre = tl_affine_point(&map, tl_piece_middle(piece));
        share_centre = share_centre && tl_length(tl_moved(centre, -1, tl_piece_middle(self->pieces))) < 1;
        share_corner = share_corner && tl_length(tl_affine_column(&map, 3)) < 1;
    }
    return share_centre || share_corner;
}

static void measure_motion(const tl_piece *piece, const tl_affine *placed, tl_stitched_part *result)
{
    const tl_vector middle = tl_piece_middle(piece),
                    shift = tl_moved(tl_affine_point(&result->placement, middle), -1,
                                     tl_affine_point(placed, middle));
    const tl_affine to_index = tl_affine_inverse(placed),
                    motion = tl_affine_after(&result->placement, &to_index);
    const double(*turn)[4] = motion.rows;
    const tl_vector axis = {turn[2][1] - turn[1][2], turn[0][2] - turn[2][0], turn[1][0] - turn[0][1]};
    memcpy(result->shift, (double[]){shift.x, shift.y, shift.z}, sizeof result->shift);
    result->degrees = tl_degrees(atan2(tl_length(axis), turn[0][0] + turn[1][1] + turn[2][2] - 1));
}

static tl_space space_around(const tl_stitch *self)
{
    tl_space space = {.placement = self->results->placement};
    const tl_affine to_first = tl_affine_inverse(&space.placement);
    int64_t low[3] = {0}, end[3] = {0};
    for (int64_t i = 0; i < self->info.count; i++) {
        const tl_affine map = tl_affine_after(&to_first, &self->results[i].placement);
        const tl_region box = tl_box_around(self->pieces[i].reader.info.shape, &map);
        for (int axis = 0; axis < 3; axis++) {
            low[axis] = tl_min(low[axis], box.start[2 - axis]);
            end[axis] = tl_max(end[axis], box.start[2 - axis] + box.shape[2 - axis]);
            space.size[axis] = end[axis] - low[axis];
        }
    }
    const tl_vector corner = {(double)low[0], (double)low[1], (double)low[2]};
    tl_affine_set_column(&space.placement, 3, tl_affine_point(&space.placement, corner));
    return space;
}

static tl_status plan(tl_stitch *self, const tl_stitch_part *parts, const tl_stitch_options *options,
                      tl_error *error)
{
    const int64_t count = self->info.count;
    tl_affine placed[TL_MAX_STITCHED];
    for (int64_t i = 0; i < count; i++) {
        TL_TRY(open_piece(&self->pieces[i], &parts[i], i, error));
        placed[i] = self->pieces[i].reader.info.placement;
    }
    TL_TRY(take_meaning(self, error));
    TL_TRY(
        tl_align_pieces(self->context, self->pieces, count, is_stack(self), options, self->results, error));
    for (int64_t i = 0; i < count; i++) measure_motion(&self->pieces[i], &placed[i], &self->results[i]);
    const tl_space *output = &self->info.output;
    self->info.output = options->like ? *options->like : space_around(self);
    TL_TRY(tl_check_affine(&output->placement, "the output's placement", error));
    return tl_check_shape((int64_t[]){output->size[2], output->size[1], output->size[0]}, "the output",
                          error);
}

tl_status tl_stitch_create(tl_context *context, const tl_stitch_part *parts, int64_t count,
                           const tl_stitch_options *options, tl_stitch **stitch, tl_error *error)
{
    *stitch = NULL;
    tl_stitch_options given = tl_stitch_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    if (!context || !parts || (unsigned)given.interpolation > TL_INTERPOLATION_CUBIC)
        return TL_FAIL(error, TL_ERROR_INPUT, "stitching needs a context, parts and a known interpolation");
    if (count < 2 || count > TL_MAX_STITCHED)
        return TL_FAIL(error, TL_ERROR_INPUT, "stitching takes 2 to %d volumes, not %" PRId64,
                       TL_MAX_STITCHED, count);
    tl_stitch *self = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    *self = (tl_stitch){context, given.interpolation, .info = tl_stitch_info_defaults()};
    self->pieces = tl_allocate(count, sizeof *self->pieces, error);
    self->info.parts = self->results = self->pieces ? tl_allocate(count, sizeof *self->results, error) : NULL;
    self->info.count = self->results ? count : 0;
    const tl_status status = self->results ? plan(self, parts, &given, error) : TL_ERROR_MEMORY;
    if (status == TL_OK)
        *stitch = self;
    else
        tl_stitch_free(self);
    return status;
}

void tl_stitch_free(tl_stitch *stitch)
{
    if (!stitch) return;
    for (int64_t i = 0; i < stitch->info.count; i++) free(stitch->pieces[i].trust.cells);
    free(stitch->pieces);
    free(stitch->results);
    free(stitch);
}

void tl_stitch_describe(const tl_stitch *stitch, tl_stitch_info *info)
{
    tl_export_sized(info, &stitch->info);
}
