/* Resampling a file, into an array or another file. */
#include "geometry/transform.h"
#include "io/text.h"
#include "io/volume_view.h"
#include "stream/resample_stage.h"
#include <tomolith/from_file.h>

#include <inttypes.h>

static tl_status import_arrays(tl_resampling *self, const tl_array *output, const tl_array *displacement,
                               tl_error *error)
{
    if (!output || output->axes != 3 + self->sampler.channels)
        return TL_FAIL(error, TL_ERROR_INPUT, "the output must have three dimensions besides its channels");
    tl_array last = *output;
    for (int axis = 0; axis < 4 && self->sampler.channels; axis++) {
        last.shape[axis] = output->shape[(axis + 1) % 4];
        last.strides[axis] = output->strides[(axis + 1) % 4];
    }
    self->sampler.channels = true;
    TL_TRY(tl_import_channels(&last, self->image->info.channels, "the output", &self->output, error));
    if (output->device != TL_HOST || (displacement && displacement->device != TL_HOST))
        return TL_FAIL(error, TL_ERROR_INPUT, "a file can be resampled only with arrays in host memory");
    if (!displacement) return TL_OK;
    if (displacement->axes != 4 || displacement->shape[3] != 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the displacement must have a fourth axis of 3 components");
    TL_TRY(tl_import_channels(displacement, 3, "the displacement", &self->displacement, error));
    self->displacement.axes = 4;
    self->displacement.shape[3] = 3;
    return tl_array_expect_shape(&self->displacement, self->output.shape, "the displacement", error);
}

void tl_suit_sampler(const tl_file_info *image, tl_sampler_options *sampler)
{
    if (tl_is_unit(image->values.unit, TL_UNIT_LABEL)) sampler->interpolation = TL_INTERPOLATION_NEAREST;
    /* Unsigned values cannot hold air, so they are not what their unit says. */
    if (tl_is_unit(image->values.unit, TL_UNIT_HOUNSFIELD) && tl_type_kind(image->type) != 'u')
        sampler->fill = -1000;
}

static tl_status begin(tl_resampling *self, const tl_sampler_options *sampler, const tl_affine *matrix,
                       const tl_affine *to_index, tl_error *error)
{
    self->matrix = matrix ? *matrix : tl_affine_identity();
    self->to_index = to_index ? *to_index : tl_affine_identity();
    self->sampler = tl_sampler_defaults();
    tl_suit_sampler(&self->image->info, &self->sampler);
    return tl_import_sized(&self->sampler, sampler, error);
}

tl_status tl_resample_file(tl_context *context, tl_reader *image, const tl_sampler_options *sampler,
                           const tl_array *output, const tl_resample_options *options, tl_sampler_info *info,
                           tl_error *error)
{
    if (!context || !image)
        return TL_FAIL(error, TL_ERROR_INPUT, "resampling a file needs a context and a reader");
    TL_TRY(tl_expect_one_volume(image, error));
    tl_resampling self = {context, image, .dimensions = 3, .info = info};
    tl_resample_options given = tl_resample_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    TL_TRY(begin(&self, sampler, given.matrix, given.displacement_to_index, error));
    if (given.gpu_matrix)
        return TL_FAIL(error, TL_ERROR_INPUT, "a file is resampled by a matrix on the host");
    TL_TRY(import_arrays(&self, output, given.displacement, error));
    return tl_resample_into_array(&self, error);
}

/* A picture that stays in its plane needs no third dimension. */
static int count_dimensions(const tl_resampling *self, const int64_t shape[3])
{
    const double *depth = self->matrix.rows[2];
    const bool stays =
        fabs(depth[0]) * (double)shape[2] + fabs(depth[1]) * (double)shape[1] + fabs(depth[3]) < 1e-6;
    const bool leaves = (self->field && self->field->info.channels == 3) ||
                        (self->transform && self->transform->dimensions == 3);
    return self->image->info.shape[0] == self->image->info.time.volumes && shape[0] == 1 && stays && !leaves
               ? 2
               : 3;
}

static tl_status check_field(const tl_resampling *self, tl_writer *output, const int64_t needs[3],
                             tl_error *error)
{
    const tl_file_info *field = &self->field->info;
    TL_TRY(tl_expect_one_volume(self->field, error));
    if (field->channels != self->dimensions)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: a displacement needs %d components at each voxel, but this has %d",
                       self->field->name, self->dimensions, (int)field->channels);
    const int64_t *has = field->shape;
    if (!self->to_field && memcmp(has, needs, sizeof field->shape) != 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s has %" PRId64 " x %" PRId64 " x %" PRId64 " voxels%s, but the output has %" PRId64
                       " x %" PRId64 " x %" PRId64,
                       self->field->name, has[2], has[1], has[0],
                       field->has_grid ? "" : " and states no grid", needs[2], needs[1], needs[0]);
    return tl_writer_guard_reader(output, self->field, error);
}

static tl_status resample_volumes(const tl_resampling *series, tl_writer *output, tl_progress_span progress,
                                  tl_report *total, tl_error *error)
{
    const int64_t volumes = output->time.volumes;
    for (int64_t index = 0; index < volumes; index++) {
        tl_volume_view volume = tl_view_volume(series->image, index);
        tl_resampling one = *series;
        tl_report report = tl_report_defaults();
        one.image = &volume.reader;
        TL_TRY(tl_resample_into_writer(&one, output, tl_part_of_span(progress, index, index + 1, volumes),
                                       &report, error));
        total->slabs += report.slabs;
        total->read_seconds += report.read_seconds;
        total->write_seconds += report.write_seconds;
    }
    return TL_OK;
}

tl_status tl_resample_to_file(tl_context *context, tl_reader *image, const tl_sampler_options *sampler,
                              tl_writer *output, const tl_file_resample_options *options,
                              tl_sampler_info *info, tl_error *error)
{
    if (!context || !image || !output)
        return TL_FAIL(error, TL_ERROR_INPUT, "resampling to a file needs a context, a reader and a writer");
    tl_file_resample_options given = tl_file_resample_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    tl_resampling self = {context, image, .field = given.displacement, .to_field = given.to_displacement,
                          .info = info};
    TL_TRY(begin(&self, sampler, given.matrix, given.displacement_to_index, error));
    if (image->info.channels != output->channels)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has %d channels for each voxel, but %s has %d", image->name,
                       (int)image->info.channels, output->name, (int)output->channels);
    self.sampler.channels = true;
    if (image->info.time.volumes != output->time.volumes)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has %" PRId64 " volumes, but %s has %" PRId64, image->name,
                       image->info.time.volumes, output->name, output->time.volumes);
    self.transform = given.transform && given.transform->dimensions ? given.transform : NULL;
    self.placement = given.placement ? *given.placement : output->placement;
    self.label_linear = given.label_linear;
    int64_t shape[3];
    tl_writer_volume_shape(output, shape);
    self.dimensions = count_dimensions(&self, shape);
    if (self.field) TL_TRY(check_field(&self, output, shape, error));
    TL_TRY(tl_writer_guard_reader(output, image, error));
    tl_report report = tl_report_defaults();
    TL_TRY(resample_volumes(&self, output, (tl_progress_span){given.progress, given.progress_user, 0, 1},
                            &report, error));
    tl_export_sized(given.report, &report);
    return TL_OK;
}
