#include "estimate/stitch/piece.h"

#include "core/memory.h"
#include "io/text.h"
#include "io/volume_view.h"

#include <stdlib.h>

static tl_status read_finite(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    if (reader->inner) {
        TL_TRY(tl_reader_read(reader->inner, start, into, error));
    } else {
        const tl_array from = tl_array_region(&((tl_piece *)reader)->values, start, into->shape);
        tl_array_copy(NULL, into, &from);
    }
    for (int64_t line = 0; line < into->shape[0] * into->shape[1]; line++) {
        float *row =
            (float *)into->data + tl_array_offset(into, line / into->shape[1], line % into->shape[1], 0);
        for (int64_t x = 0; x < into->shape[2]; x++)
            if (!isfinite(row[x * into->strides[2]])) row[x * into->strides[2]] = 0;
    }
    return TL_OK;
}

static tl_status describe(tl_piece *piece, const tl_reader *reader, const tl_array *values, tl_error *error)
{
    tl_file_info *info = &piece->reader.info;
    if (!reader) {
        TL_TRY(tl_array_import(values, 0, piece->name, &piece->values, error));
        if (values->device != TL_HOST)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s must be in host memory to be stitched", piece->name);
        *info = (tl_file_info){sizeof *info, .channels = 1, .axes = 3, .values.slope = 1, .time.volumes = 1};
        return tl_reader_set_array(&piece->reader, "array", values->type, piece->values.shape, error);
    }
    *info = reader->info;
    if (info->channels != 1)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s has %d channels for each voxel, but only one can be stitched", piece->name,
                       (int)info->channels);
    if (tl_is_unit(info->values.unit, TL_UNIT_LABEL))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is a label map, and labels cannot be blended", piece->name);
    return tl_expect_one_volume(reader, error);
}

tl_status tl_piece_open(tl_piece *piece, tl_reader *reader, const tl_array *values, const char *name,
                        tl_error *error)
{
    static const tl_reader_kind KIND = {.read = read_finite, .delegates = true};
    *piece = (tl_piece){.reader = {&KIND, piece->name, .inner = reader}};
    snprintf(piece->name, sizeof piece->name, "%s", name);
    if (!reader == !values) return TL_FAIL(error, TL_ERROR_INPUT, "%s needs either a reader or values", name);
    TL_TRY(describe(piece, reader, values, error));
    piece->type = piece->reader.info.type;
    piece->reader.info.type = TL_FLOAT32;
    return tl_trust_begin(&piece->trust, piece->reader.info.shape, error);
}

tl_vector tl_piece_middle(const tl_piece *piece)
{
    const int64_t *shape = piece->reader.info.shape;
    return tl_scaled((tl_vector){(double)shape[2] - 1, (double)shape[1] - 1, (double)shape[0] - 1}, 0.5);
}

tl_region tl_box_around(const int64_t shape[3], const tl_affine *map)
{
    const double far = 0x1p40, rounding = 1e-3;
    tl_region box;
    for (int i = 0; i < 3; i++) {
        double low = map->rows[i][3], high = low;
        for (int j = 0; j < 3; j++) {
            const double one = -0.5 * map->rows[i][j], other = ((double)shape[2 - j] - 0.5) * map->rows[i][j];
            low += fmin(one, other);
            high += fmax(one, other);
        }
        box.start[2 - i] = (int64_t)fmin(fmax(ceil(low - rounding), -far), far);
        box.shape[2 - i] = (int64_t)fmin(fmax(ceil(high - rounding), -far), far) - box.start[2 - i];
    }
    return box;
}

tl_region tl_common_region(tl_region a, tl_region b)
{
    for (int i = 0; i < 3; i++) {
        const int64_t end = tl_min(a.start[i] + a.shape[i], b.start[i] + b.shape[i]);
        a.start[i] = tl_max(a.start[i], b.start[i]);
        a.shape[i] = tl_max(end - a.start[i], 0);
    }
    return a;
}

typedef struct survey {
    tl_piece *piece;
    tl_region asked, read; /* the second has whole rows, and whole cells of the trust */
    const int64_t *block;
    tl_block_means *binned;
    tl_array slice;
    tl_span *seen;
} survey;

static void add_slice(const survey *self, int64_t z)
{
    const tl_array *means = &self->binned->means;
    const int64_t *block = self->block, layer = (z - self->asked.start[0]) / block[0];
    const float share = 1 / (float)tl_element_count(block);
    for (int64_t y = 0; y < means->shape[1] * block[1] && layer < means->shape[0]; y++) {
        const int64_t row = self->asked.start[1] - self->read.start[1] + y;
        const float *from =
            (float *)self->slice.data + tl_array_offset(&self->slice, 0, row, self->asked.start[2]);
        float *to = (float *)means->data + tl_array_offset(means, layer, y / block[1], 0);
        for (int64_t x = 0; x < means->shape[2]; x++) {
            float sum = 0;
            for (int64_t i = 0; i < block[2]; i++) sum += *from++;
            to[x] += share * sum;
        }
    }
}

/* What was measured is convex, so a block's corners stand for it. */
static void mask_blocks(const survey *self, const tl_affine *to_voxels)
{
    const tl_array *means = &self->binned->means;
    const tl_vector half = {((double)self->block[2] - 1) / 2, ((double)self->block[1] - 1) / 2, 0};
    const int corners = half.x + half.y > 0 ? 4 : 1;
    float *mean = means->data;
    for (int64_t z = 0; z < means->shape[0]; z++)
        for (int64_t y = 0; y < means->shape[1]; y++)
            for (int64_t x = 0; x < means->shape[2]; x++, mean++) {
                const tl_vector middle =
                    tl_affine_point(to_voxels, (tl_vector){(double)x, (double)y, (double)z});
                for (int i = 0; i < corners && !isnan(*mean); i++) {
                    const tl_vector corner = {middle.x + (i & 1 ? half.x : -half.x),
                                              middle.y + (i & 2 ? half.y : -half.y), middle.z};
                    if (tl_trust_depth(&self->piece->trust, corner) < (double)self->block[0] / 2) *mean = NAN;
                }
            }
}

static tl_status read_slices(const survey *self, tl_progress_span progress, tl_error *error)
{
    tl_piece *piece = self->piece;
    const tl_region *read = &self->read;
    for (int64_t i = 0; i < read->shape[0]; i++) {
        const int64_t z = read->start[0] + i;
        TL_TRY(tl_reader_read(&piece->reader, (int64_t[]){z, read->start[1], 0}, &self->slice, error));
        tl_trust_see_slice(&piece->trust, read, z, self->slice.data, self->seen);
        if (self->binned) add_slice(self, z);
        if (!tl_report_span(&progress, (double)(i + 1) / (double)read->shape[0]))
            return TL_FAIL(error, TL_CANCELLED, "the stitching was stopped");
    }
    tl_trust_end_region(&piece->trust, read, self->seen);
    if (!self->binned) return TL_OK;
    tl_affine to_voxels = tl_affine_identity();
    for (int i = 0; i < 3; i++) {
        to_voxels.rows[i][i] = (double)self->block[2 - i];
        to_voxels.rows[i][3] = (double)self->asked.start[2 - i] + ((double)self->block[2 - i] - 1) / 2;
    }
    mask_blocks(self, &to_voxels);
    self->binned->placement = tl_affine_after(&piece->reader.info.placement, &to_voxels);
    return TL_OK;
}

tl_status tl_survey_piece(tl_piece *piece, tl_region region, const int64_t block[3],
                          tl_progress_span progress, tl_block_means *binned, tl_error *error)
{
    const tl_trust *trust = &piece->trust;
    const int64_t first = region.start[1] / trust->side * trust->side,
                  end = tl_min(tl_round_up(region.start[1] + region.shape[1], trust->side), trust->shape[1]);
    survey self = {
        piece, region, {{region.start[0], first, 0}, {region.shape[0], end - first, trust->shape[2]}},
        block, binned, .slice = tl_host_array(NULL, TL_FLOAT32, 1, end - first, trust->shape[2])};
    if (binned) {
        tl_array *means = &binned->means;
        *means = tl_host_array(NULL, TL_FLOAT32, region.shape[0] / block[0], region.shape[1] / block[1],
                               region.shape[2] / block[2]);
        means->data = tl_allocate(tl_element_count(means->shape), sizeof(float), error);
        if (!means->data) return TL_ERROR_MEMORY;
    }
    self.slice.data = tl_allocate_aligned(tl_element_count(self.slice.shape), sizeof(float), error);
    self.seen = self.slice.data ? tl_allocate(trust->rows * trust->columns, sizeof *self.seen, error) : NULL;
    const tl_status status = self.seen ? read_slices(&self, progress, error) : TL_ERROR_MEMORY;
    free(self.slice.data);
    free(self.seen);
    return status;
}
