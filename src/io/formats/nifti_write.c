/* NIfTI-1, or NIfTI-2 where an axis is too long for that. */
#include "core/memory.h"
#include "io/body.h"
#include "io/formats/annotations.h"
#include "io/formats/nifti.h"
#include "io/path.h"

static void describe_placement(const tl_writer *writer, nifti_2_header *fields)
{
    const tl_affine ras = tl_nifti_mirrored(writer->placement);
    for (int column = 0; column < 4; column++) {
        fields->srow_x[column] = ras.rows[0][column];
        fields->srow_y[column] = ras.rows[1][column];
        fields->srow_z[column] = ras.rows[2][column];
        if (column < 3) fields->pixdim[column + 1] = writer->grid.voxel[column];
    }
    fields->xyzt_units = NIFTI_UNITS_MM;
    fields->sform_code = NIFTI_XFORM_SCANNER_ANAT;
    /* A quaternion cannot shear. Given one, ITK would take it without a word, and misplace every slice. */
    if (tl_affine_is_sheared(&ras)) return;
    nifti_dmat44 matrix = {.m[3][3] = 1};
    memcpy(matrix.m, ras.rows, sizeof ras.rows);
    double turn[3], shift[3], handedness = 1;
    nifti_dmat44_to_quatern(matrix, &turn[0], &turn[1], &turn[2], &shift[0], &shift[1], &shift[2], NULL, NULL,
                            NULL, &handedness);
    fields->qform_code = NIFTI_XFORM_SCANNER_ANAT;
    fields->pixdim[0] = handedness;
    fields->quatern_b = turn[0];
    fields->quatern_c = turn[1];
    fields->quatern_d = turn[2];
    fields->qoffset_x = shift[0];
    fields->qoffset_y = shift[1];
    fields->qoffset_z = shift[2];
}

static tl_status describe_time(const tl_writer *writer, nifti_2_header *fields, tl_error *error)
{
    const tl_time_axis *time = &writer->time;
    if (time->volumes == 1) return TL_OK;
    fields->dim[0] = 4;
    fields->dim[4] = time->volumes;
    fields->pixdim[4] = time->step;
    fields->toffset = time->start;
    if (!time->unit) return TL_OK;
    for (size_t i = 0; i < TL_COUNT_OF(TL_NIFTI_TIME_UNITS); i++)
        if (tl_is_unit(TL_NIFTI_TIME_UNITS[i], time->unit)) {
            fields->xyzt_units |= (int)i * TL_NIFTI_TIME_CODE;
            return TL_OK;
        }
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s: the unit of time must be s, ms, us, Hz, ppm or rad/s, not %.40s", writer->name,
                   time->unit);
}

static nifti_2_header describe(const tl_writer *writer)
{
    const bool vectors = writer->channels > 1;
    nifti_2_header fields = {
        .sizeof_hdr = sizeof fields,
        .magic = {'n', '+', '2', 0, '\r', '\n', 26, '\n'},
        .datatype = (int16_t)TL_NIFTI_TYPES[writer->type],
        .bitpix = (int16_t)(8 * tl_type_size(writer->type)),
        .dim = {vectors ? 5 : 3, writer->shape[2], writer->shape[1], writer->grid.size[2], 1,
                writer->channels, 1, 1},
        .pixdim = {1, 1, 1, 1, 1, 1, 1, 1},
        .scl_slope = writer->slope,
        .scl_inter = writer->offset,
        .intent_code = vectors                                   ? NIFTI_INTENT_VECTOR
                       : tl_is_unit(writer->unit, TL_UNIT_LABEL) ? NIFTI_INTENT_LABEL
                                                                 : NIFTI_INTENT_NONE,
    };
    if (writer->has_grid) describe_placement(writer, &fields);
    return fields;
}

static void copy_header(nifti_2_header fields, char *into, int64_t header_bytes, int64_t all_bytes)
{
    fields.vox_offset = all_bytes;
    nifti_1_header old = {
        .sizeof_hdr = sizeof old, .regular = 'r', .vox_offset = (float)all_bytes, .magic = "n+1"};
    TL_NIFTI_COPY(old, fields, short, float);
    memcpy(into, header_bytes == sizeof old ? (void *)&old : (void *)&fields, (size_t)header_bytes);
}

static void print_comment(FILE *stream, const void *writer)
{
    tl_print_annotations(stream, writer, &(tl_annotation_style){.separator = "=", .without_scale = true});
}

static tl_status start(tl_writer *writer, const char *comment, const tl_body_options *body, tl_error *error)
{
    const size_t length = strlen(comment);
    nifti_2_header fields = describe(writer);
    TL_TRY(describe_time(writer, &fields, error));
    const bool is_long =
        tl_max(tl_max(fields.dim[1], fields.dim[2]), tl_max(fields.dim[3], fields.dim[4])) > INT16_MAX;
    const int64_t header_bytes = is_long ? sizeof(nifti_2_header) : sizeof(nifti_1_header);
    const int64_t extension_bytes =
        *comment ? tl_round_up(TL_NIFTI_EXTENSION_HEAD + (int64_t)length, TL_NIFTI_ALIGNMENT) : 0;
    const int64_t bytes = header_bytes + TL_NIFTI_FLAG_BYTES + extension_bytes;
    char *all = tl_allocate(bytes, 1, error);
    if (!all) return TL_ERROR_MEMORY;
    copy_header(fields, all, header_bytes, bytes);
    if (extension_bytes) {
        const int32_t head[2] = {(int32_t)extension_bytes, NIFTI_ECODE_COMMENT};
        char *extension = all + header_bytes + TL_NIFTI_FLAG_BYTES;
        all[header_bytes] = 1;
        memcpy(extension, head, sizeof head);
        strncpy(extension + sizeof head, comment, (size_t)extension_bytes - sizeof head);
    }
    tl_status status = tl_start_body(writer, all, (size_t)bytes, body, error);
    free(all);
    return status;
}

tl_status tl_nifti_start(tl_writer *writer, tl_error *error)
{
    if ((size_t)writer->type >= TL_COUNT_OF(TL_NIFTI_TYPES)) return tl_refuse_type(writer, "NIfTI", error);
    const bool gzip = tl_has_extension(writer->name, "gz");
    if (writer->compress && !gzip)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the name of a compressed NIfTI file must end in .nii.gz",
                       writer->name);
    const tl_body_options body = {.packing = gzip ? TL_PACKING_GZIP : TL_PACKING_NONE,
                                  .packs_header = true,
                                  .planar = writer->channels > 1};
    char *comment = NULL;
    tl_status status = tl_print_text(print_comment, writer, &comment, error);
    if (status == TL_OK) status = start(writer, comment, &body, error);
    free(comment);
    return status;
}
