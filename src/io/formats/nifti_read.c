/* NIfTI-1 and NIfTI-2 in one file, which may be gzipped as a whole. */
#include "core/memory.h"
#include "geometry/affine.h"
#include "io/formats/annotations.h"
#include "io/formats/header_text.h"
#include "io/formats/nifti.h"
#include "io/samples.h"

typedef struct header {
    nifti_2_header fields; /* of either version */
    bool swapped;
} header;

static tl_status refuse_other(tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "this is not a NIfTI file with its header and samples together");
}

static tl_status read_version_1(const tl_input *input, header *found, tl_error *error)
{
    nifti_1_header old;
    TL_TRY(tl_input_read(input, 0, &old, sizeof old, error));
    if (found->swapped) nifti_swap_as_nifti1(&old);
    found->fields = (nifti_2_header){.sizeof_hdr = sizeof old};
    TL_NIFTI_COPY(found->fields, old, int64_t, double);
    found->fields.vox_offset = fabsf(old.vox_offset) < 0x1p50F ? (int64_t)old.vox_offset : -1;
    return memcmp(old.magic, "n+1", 4) == 0 ? TL_OK : refuse_other(error);
}

static tl_status read_version_2(const tl_input *input, header *found, tl_error *error)
{
    TL_TRY(tl_input_read(input, 0, &found->fields, sizeof found->fields, error));
    if (found->swapped) nifti_swap_as_nifti2(&found->fields);
    return memcmp(found->fields.magic, "n+2", 4) == 0 ? TL_OK : refuse_other(error);
}

static tl_status read_header(const tl_input *input, header *found, tl_error *error)
{
    uint32_t bytes = 0;
    TL_TRY(tl_input_read(input, 0, &bytes, sizeof bytes, error));
    found->swapped = bytes > sizeof(nifti_2_header);
    if (found->swapped) bytes = __builtin_bswap32(bytes);
    if (bytes != sizeof(nifti_1_header) && bytes != sizeof(nifti_2_header)) return refuse_other(error);
    TL_TRY((bytes == sizeof(nifti_1_header) ? read_version_1 : read_version_2)(input, found, error));
    nifti_2_header *fields = &found->fields;
    if (fields->dim[0] < 1 || fields->dim[0] > 7 || fields->vox_offset < 0 ||
        fields->vox_offset > TL_MAX_ELEMENTS)
        return TL_FAIL(error, TL_ERROR_INPUT, "the NIfTI header is damaged");
    for (int64_t axis = fields->dim[0] + 1; axis < 8; axis++) fields->dim[axis] = 1;
    fields->vox_offset = tl_max(fields->vox_offset, bytes + TL_NIFTI_FLAG_BYTES);
    return TL_OK;
}

static tl_status read_array(tl_reader *reader, const nifti_2_header *fields, tl_error *error)
{
    const int64_t shape[3] = {fields->dim[3], fields->dim[2], fields->dim[1]};
    if (fields->dim[6] != 1 || fields->dim[7] != 1)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file has more than five axes");
    reader->info.axes = (int32_t)tl_min(fields->dim[0], 3);
    if ((fields->datatype == DT_RGB24 || fields->datatype == DT_RGBA32) && fields->dim[5] == 1)
        return tl_reader_set_vectors(reader, "NIfTI", TL_UINT8, shape,
                                     (tl_channel_layout){.count = fields->datatype == DT_RGB24 ? 3 : 4},
                                     error);
    /* As in ITK, only the intent for displacements puts vectors in the file's own frame. */
    const tl_channel_layout layout = {(int32_t)tl_clamp(fields->dim[5], 0, INT32_MAX), true,
                                      fields->intent_code == NIFTI_INTENT_DISPVECT && fields->dim[5] > 1};
    for (tl_type type = TL_FLOAT32; (size_t)type < TL_COUNT_OF(TL_NIFTI_TYPES); type++)
        if (TL_NIFTI_TYPES[type] == fields->datatype)
            return tl_reader_set_vectors(reader, "NIfTI", type, shape, layout, error);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the image's type is %s, and only real numbers of up to 64 bits can be read",
                   nifti_datatype_string(fields->datatype));
}

static tl_status read_time(tl_reader *reader, const nifti_2_header *fields, bool is_wanted, tl_error *error)
{
    const int64_t volumes = fields->dim[4];
    if (volumes == 1) return TL_OK;
    if (volumes < 1 || volumes > TL_MAX_LENGTH)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file has %lld volumes, but the range is 1 to %lld",
                       (long long)volumes, (long long)TL_MAX_LENGTH);
    if (fields->dim[5] != 1)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the file holds a series of vector images, which cannot be read");
    if (!is_wanted)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file holds a series of volumes, where one is needed");
    tl_file_info *info = &reader->info;
    info->time = (tl_time_axis){volumes, isfinite(fields->pixdim[4]) ? fields->pixdim[4] : 0,
                                isfinite(fields->toffset) ? fields->toffset : 0,
                                TL_NIFTI_TIME_UNITS[XYZT_TO_TIME(fields->xyzt_units) / TL_NIFTI_TIME_CODE]};
    info->shape[0] *= volumes;
    return tl_check_shape((int64_t[]){info->shape[0], info->shape[1], info->grid.size[0]}, "the series",
                          error);
}

static tl_affine stated_placement(const nifti_2_header *fields)
{
    tl_affine placement = tl_affine_identity();
    if (fields->sform_code > 0) {
        for (int column = 0; column < 4; column++)
            tl_affine_set_column(
                &placement, column,
                (tl_vector){fields->srow_x[column], fields->srow_y[column], fields->srow_z[column]});
        return tl_nifti_mirrored(placement);
    }
    for (int axis = 0; axis < tl_min(3, fields->dim[0]); axis++)
        placement.rows[axis][axis] = fabs(fields->pixdim[axis + 1]);
    if (fields->qform_code <= 0) return placement;
    nifti_dmat44 turn =
        nifti_quatern_to_dmat44(fields->quatern_b, fields->quatern_c, fields->quatern_d, fields->qoffset_x,
                                fields->qoffset_y, fields->qoffset_z, 1, 1, 1, fields->pixdim[0]);
    tl_affine rigid;
    memcpy(rigid.rows, turn.m, sizeof rigid.rows);
    return tl_nifti_mirrored(tl_affine_after(&rigid, &placement));
}

static tl_status read_placement(tl_reader *reader, const nifti_2_header *fields, tl_error *error)
{
    const int unit = XYZT_TO_SPACE(fields->xyzt_units);
    bool is_stated = fields->sform_code > 0 || fields->qform_code > 0 || unit != NIFTI_UNITS_UNKNOWN;
    for (int axis = 1; axis <= tl_min(3, fields->dim[0]); axis++)
        is_stated = is_stated || (fields->pixdim[axis] != 1 && fields->pixdim[axis] != 0);
    if (!is_stated) return TL_OK;
    const double scale = unit == NIFTI_UNITS_METER ? 1e3 : unit == NIFTI_UNITS_MICRON ? 1e-3 : 1;
    const tl_affine to_millimetres = {{{scale}, {0, scale}, {0, 0, scale}}},
                    stated = stated_placement(fields);
    tl_affine placement = tl_affine_after(&to_millimetres, &stated);
    if (fields->dim[3] == 1) tl_complete_placement(&placement);
    return tl_reader_set_placement(reader, &placement, error);
}

static tl_status read_comment(tl_block_reader *block, int64_t offset, int64_t bytes, tl_error *error)
{
    char *text = tl_allocate(bytes + 1, 1, error);
    tl_status status = text ? tl_input_read(&block->input, offset, text, bytes, error) : TL_ERROR_MEMORY;
    if (status == TL_OK) status = tl_read_annotations(&block->reader, text, error);
    free(text);
    return status;
}

/* The annotations are the first comment that holds any. */
static tl_status read_extensions(tl_block_reader *block, const header *given, tl_error *error)
{
    enum { LONGEST_COMMENT = 4 * TL_MAX_RECIPE_BYTES };
    const int64_t end = given->fields.vox_offset;
    int64_t offset = given->fields.sizeof_hdr + TL_NIFTI_FLAG_BYTES;
    while (offset + TL_NIFTI_EXTENSION_HEAD <= end && !block->reader.recipe && !block->reader.unit) {
        uint32_t head[2];
        TL_TRY(tl_input_read(&block->input, offset, head, sizeof head, error));
        const int64_t bytes = given->swapped ? __builtin_bswap32(head[0]) : head[0];
        const uint32_t code = given->swapped ? __builtin_bswap32(head[1]) : head[1];
        if (bytes < TL_NIFTI_EXTENSION_HEAD || bytes > end - offset) break;
        if (code == NIFTI_ECODE_COMMENT && bytes <= LONGEST_COMMENT)
            TL_TRY(read_comment(block, offset + TL_NIFTI_EXTENSION_HEAD, bytes - TL_NIFTI_EXTENSION_HEAD,
                                error));
        offset += bytes;
    }
    return TL_OK;
}

tl_status tl_nifti_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                        tl_error *error)
{
    TL_TRY(tl_block_reader_open(path, reader, error));
    tl_block_reader *block = (tl_block_reader *)*reader;
    if (tl_input_has_gzip(&block->input, 0)) TL_TRY(tl_input_inflate(&block->input, 0, error));
    header found = {0};
    TL_TRY(read_header(&block->input, &found, error));
    TL_TRY(read_array(*reader, &found.fields, error));
    TL_TRY(read_time(*reader, &found.fields, options->time_series, error));
    TL_TRY(read_placement(*reader, &found.fields, error));
    TL_TRY(tl_locate_samples(block, found.fields.vox_offset, found.swapped == TL_LITTLE_ENDIAN, error));
    TL_TRY(read_extensions(block, &found, error));
    if (found.fields.intent_code == NIFTI_INTENT_LABEL || found.fields.intent_code == NIFTI_INTENT_NEURONAME)
        (*reader)->info.values.unit = TL_UNIT_LABEL;
    if (found.fields.datatype != DT_RGB24 && found.fields.datatype != DT_RGBA32)
        tl_reader_set_scale(*reader, found.fields.scl_slope, found.fields.scl_inter);
    return TL_OK;
}
