/* Blends the parts of a stitching, a slab at a time. Half of the memory holds the slab twice, as the sum and
 * as the part in hand, and resampling takes the other half. */
#include "backend/backend.h"
#include "core/memory.h"
#include "io/writer.h"
#include "job/stitch.h"
#include <tomolith/from_file.h>

#include <stdlib.h>

/* What a part is to the output. */
typedef struct layer {
    tl_regridding regridding;
    tl_region box;
} layer;

typedef struct blending {
    tl_stitch *stitch;
    layer *layers;
    float fill;
    float *sums, *values;
    tl_region slab, box; /* the second holds the values */
    int64_t own;         /* the part that they are from */
} blending;

/* A row of the output, within one part. */
typedef struct crossing {
    const tl_trust *trust;
    tl_vector start, step;
    tl_span inside;
} crossing;

static crossing cross(const blending *self, int64_t part, int64_t z, int64_t y)
{
    const double rounding = 1e-6;
    const tl_affine *map = &self->layers[part].regridding.matrix;
    crossing row = {&self->stitch->pieces[part].trust,
                    tl_affine_point(map, (tl_vector){0, (double)y, (double)z}),
                    tl_affine_column(map, 0),
                    {0, 0}};
    const tl_region *box = &self->layers[part].box;
    if (z < box->start[0] || z >= box->start[0] + box->shape[0] || y < box->start[1] ||
        y >= box->start[1] + box->shape[1])
        return row;
    const double starts[] = {row.start.z, row.start.y, row.start.x},
                 steps[] = {row.step.z, row.step.y, row.step.x};
    double first = (double)box->start[2], last = first + (double)box->shape[2] - 1;
    for (int i = 0; i < 3; i++) {
        const double low = -0.5 - rounding - starts[i],
                     high = (double)row.trust->shape[i] - 0.5 + rounding - starts[i];
        if (steps[i] == 0 && (low > 0 || high < 0)) return row;
        if (steps[i] == 0) continue;
        first = fmax(first, ceil(fmin(low / steps[i], high / steps[i])));
        last = fmin(last, floor(fmax(low / steps[i], high / steps[i])));
    }
    if (first <= last) row.inside = (tl_span){(int64_t)first, (int64_t)last + 1};
    return row;
}

/* The first row's share of a voxel. A part counts only while its weight is over half the greatest, so two
 * fade into each other in the middle third of what both measured, and neither's end has any say. */
static float share_of(const crossing *rows, int count, int64_t x)
{
    double weights[TL_MAX_STITCHED], most = 0, sum = 0;
    for (int i = 0; i < count; i++) {
        const bool is_inside = x >= rows[i].inside.first && x < rows[i].inside.end;
        weights[i] =
            is_inside ? tl_trust_weight(rows[i].trust, tl_moved(rows[i].start, (double)x, rows[i].step)) : 0;
        if (weights[i] > most) most = weights[i];
    }
    double own = 0;
    for (int i = count - 1; i >= 0; i--) {
        own = weights[i] > most / 2 ? (weights[i] - most / 2) * (weights[i] - most / 2) : 0;
        sum += own;
    }
    return (float)(own / sum);
}

static void add_row(void *argument, int64_t line, int worker)
{
    (void)worker;
    const blending *self = argument;
    const tl_region *box = &self->box, *slab = &self->slab;
    const int64_t z = box->start[0] + line / box->shape[1], y = box->start[1] + line % box->shape[1];
    crossing rows[TL_MAX_STITCHED];
    rows[0] = cross(self, self->own, z, y);
    tl_span shared = {INT64_MAX, 0};
    int count = 1;
    for (int64_t part = 0; part < self->stitch->info.count; part++) {
        if (part == self->own) continue;
        const crossing other = cross(self, part, z, y);
        if (other.inside.end == 0) continue;
        rows[count++] = other;
        shared = (tl_span){tl_min(shared.first, other.inside.first), tl_max(shared.end, other.inside.end)};
    }
    const float *values = self->values + line * box->shape[2];
    float *sums = self->sums + ((z - slab->start[0]) * slab->shape[1] + y) * slab->shape[2];
    for (int64_t x = rows->inside.first; x < rows->inside.end; x++) {
        const float share = x >= shared.first && x < shared.end ? share_of(rows, count, x) : 1;
        const float value = values[x - box->start[2]];
        sums[x] = share == 1 ? value : sums[x] + share * (value - self->fill);
    }
}

static bool only_moves_voxels(const tl_affine *matrix, const int64_t size[3])
{
    const double rounding = 1e-4; /* of a voxel, over the whole output: headers hold floats */
    for (int i = 0; i < 12; i++) {
        const double number = matrix->rows[i / 4][i % 4];
        if (fabs(number - rint(number)) * (i % 4 < 3 ? (double)size[i % 4] : 1) > rounding) return false;
    }
    return true;
}

static tl_status add_part(blending *self, tl_error *error)
{
    const tl_stitch *stitch = self->stitch;
    const tl_regridding *regridding = &self->layers[self->own].regridding;
    const tl_region *box = &self->box;
    tl_sampler_options sampler = tl_sampler_defaults();
    sampler.boundary = TL_BOUNDARY_CLAMP;
    memcpy(sampler.smoothing, regridding->smoothing, sizeof sampler.smoothing);
    const bool is_smoothed = sampler.smoothing[0] + sampler.smoothing[1] + sampler.smoothing[2] > 0;
    sampler.interpolation = !is_smoothed && only_moves_voxels(&regridding->matrix, stitch->info.output.size)
                                ? TL_INTERPOLATION_NEAREST
                                : stitch->interpolation;
    tl_affine matrix = regridding->matrix;
    const tl_vector corner = {(double)box->start[2], (double)box->start[1], (double)box->start[0]};
    tl_affine_set_column(&matrix, 3, tl_affine_point(&matrix, corner));
    tl_resample_options options = tl_resample_defaults();
    options.matrix = &matrix;
    const tl_array values = tl_contiguous_array(self->values, TL_FLOAT32, TL_HOST, box->shape);
    TL_TRY(tl_resample_file(stitch->context, &stitch->pieces[self->own].reader, &sampler, &values, &options,
                            NULL, error));
    tl_pool_run(stitch->context->pool, box->shape[0] * box->shape[1], add_row, self);
    return TL_OK;
}

static tl_status lay_parts(blending *self, tl_region whole, tl_error *error)
{
    const tl_stitch *stitch = self->stitch;
    tl_regrid_options onto = tl_regrid_defaults();
    onto.like = &stitch->info.output;
    for (int64_t i = 0; i < stitch->info.count; i++) {
        const int64_t *shape = stitch->pieces[i].reader.info.shape;
        layer *own = &self->layers[i];
        own->regridding = tl_regridding_defaults();
        TL_TRY(tl_regrid(&(tl_space){{shape[2], shape[1], shape[0]}, stitch->results[i].placement}, &onto,
                         &own->regridding, error));
        const tl_affine to_output = tl_affine_inverse(&own->regridding.matrix);
        own->box = tl_common_region(tl_box_around(shape, &to_output), whole);
    }
    tl_sampler_options usual = tl_sampler_defaults();
    tl_suit_sampler(&(tl_file_info){.type = stitch->info.type, .values.unit = stitch->info.unit}, &usual);
    self->fill = (float)usual.fill;
    return TL_OK;
}

/* Into the writer if there is one, or else into the array. */
static tl_status blend_slabs(blending *self, tl_region whole, int64_t slices, tl_writer *writer,
                             const tl_array *volume, tl_progress_span progress, tl_error *error)
{
    const int64_t slabs = tl_ceil_div(whole.shape[0], slices), count = self->stitch->info.count;
    TL_TRY(lay_parts(self, whole, error));
    for (int64_t slab = 0; slab < slabs; slab++) {
        self->slab = tl_region_part(whole, 0, slices, slab, 1);
        for (int64_t i = 0, end = tl_element_count(self->slab.shape); i < end; i++)
            self->sums[i] = self->fill;
        for (self->own = 0; self->own < count; self->own++) {
            self->box = tl_common_region(self->layers[self->own].box, self->slab);
            if (tl_element_count(self->box.shape) > 0) TL_TRY(add_part(self, error));
            if (!tl_report_span(&progress, (double)(slab * count + self->own + 1) / (double)(slabs * count)))
                return TL_FAIL(error, TL_CANCELLED, "the stitching was stopped");
        }
        const tl_array sums = tl_contiguous_array(self->sums, TL_FLOAT32, TL_HOST, self->slab.shape);
        if (writer) {
            TL_TRY(tl_writer_append(writer, &sums, error));
        } else {
            const tl_array to = tl_array_region(volume, self->slab.start, self->slab.shape);
            tl_array_copy(self->stitch->context->pool, &to, &sums);
        }
    }
    return TL_OK;
}

static tl_status blend(tl_stitch *stitch, tl_writer *writer, const tl_array *volume,
                       tl_progress_span progress, tl_error *error)
{
    enum { MOST_SLICES = 256 }; /* more would save little of the reading around each slab */
    const int64_t *size = stitch->info.output.size, area = size[0] * size[1];
    const tl_region whole = tl_whole_region((int64_t[]){size[2], size[1], size[0]});
    TL_TRY(tl_array_expect_shape(volume, whole.shape, writer ? writer->name : "the stitched volume", error));
    const int64_t room = tl_context_host_budget(stitch->context) / 2 / (2 * area * (int64_t)sizeof(float));
    const int64_t slices = tl_clamp(room, 1, tl_min(size[2], MOST_SLICES));
    blending self = {stitch, .layers = tl_allocate(stitch->info.count, sizeof *self.layers, error)};
    self.sums = self.layers ? tl_allocate_aligned(2 * slices * area, sizeof(float), error) : NULL;
    tl_status status = TL_ERROR_MEMORY;
    if (self.sums) {
        self.values = self.sums + slices * area;
        status = blend_slabs(&self, whole, slices, writer, volume, progress, error);
    }
    free(self.layers);
    free(self.sums);
    return status;
}

tl_status tl_stitch_to_array(tl_stitch *stitch, const tl_array *volume, tl_progress progress,
                             void *progress_user, tl_error *error)
{
    tl_array ours;
    TL_TRY(tl_array_import(volume, 0, "the stitched volume", &ours, error));
    if (!stitch || ours.device != TL_HOST)
        return TL_FAIL(error, TL_ERROR_INPUT, "stitching needs a plan, and a volume in host memory");
    return blend(stitch, NULL, &ours, (tl_progress_span){progress, progress_user, 0, 1}, error);
}

tl_status tl_stitch_to_file(tl_stitch *stitch, tl_writer *volume, tl_progress progress, void *progress_user,
                            tl_error *error)
{
    if (!stitch || !volume)
        return TL_FAIL(error, TL_ERROR_INPUT, "stitching to a file needs a plan and a writer");
    for (int64_t i = 0; i < stitch->info.count; i++)
        TL_TRY(tl_writer_guard_reader(volume, &stitch->pieces[i].reader, error));
    const tl_array shape = tl_contiguous_array(NULL, TL_FLOAT32, TL_HOST, volume->shape);
    return blend(stitch, volume, &shape, (tl_progress_span){progress, progress_user, 0, 1}, error);
}
