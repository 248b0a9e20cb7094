/* One slice as a CT Image (PS3.3, A.3), explicit and little endian. It names no patient. */
#include "geometry/affine.h"
#include "io/format.h"
#include "io/formats/dicom/file.h"

#include <inttypes.h>

#define CT_IMAGE "1.2.840.10008.5.1.4.1.1.2"
#define IMPLEMENTATION "2.25.98017253408231960345113926471028846519"

enum { PREAMBLE_BYTES = 128, LONGEST_DECIMAL = 16 };

/* Every value is short, so the room is fixed. */
typedef struct header {
    uint8_t bytes[4096];
    size_t length;
} header;

static void put_bytes(header *out, const void *data, size_t count)
{
    memcpy(out->bytes + out->length, data, count);
    out->length += count;
}

static void put_unsigned(header *out, uint64_t number, int bytes)
{
    for (int i = 0; i < bytes; i++) out->bytes[out->length++] = (uint8_t)(number >> 8 * i);
}

static void begin_element(header *out, uint32_t tag, const char *type, uint64_t length)
{
    const bool is_long = type[0] == 'O';
    put_unsigned(out, tag >> 16, 2);
    put_unsigned(out, tag, 2);
    put_bytes(out, type, 2);
    if (is_long) put_unsigned(out, 0, 2);
    put_unsigned(out, length, is_long ? 4 : 2);
}

static void put_text(header *out, uint32_t tag, const char *type, const char *text)
{
    const size_t length = strlen(text);
    begin_element(out, tag, type, length + length % 2);
    put_bytes(out, text, length);
    put_bytes(out, strcmp(type, "UI") == 0 ? "" : " ", length % 2);
}

static void put_short(header *out, uint32_t tag, int64_t number)
{
    begin_element(out, tag, "US", 2);
    put_unsigned(out, (uint64_t)number, 2);
}

static void put_decimals(header *out, uint32_t tag, const double *numbers, int count)
{
    char text[6 * (sizeof(tl_number_text) + 1)];
    for (int i = 0, length = 0; i < count; i++) {
        tl_number_text number = tl_exact_number(numbers[i] + 0.0);
        for (int digits = DBL_DIG; strlen(number.text) > LONGEST_DECIMAL; digits--)
            number = tl_rounded_number(numbers[i], digits);
        length += snprintf(text + length, sizeof text - (size_t)length, "%s%s", i ? "\\" : "", number.text);
    }
    put_text(out, tag, "DS", text);
}

enum { STUDY = 1, SERIES, FRAME_OF_REFERENCE, FIRST_INSTANCE };

/* Below the series' UUID, as one decimal number (PS3.5, B.2). */
static void put_uid(header *out, uint32_t tag, const tl_writer *writer, int64_t branch)
{
    tl_uuid rest = writer->identity;
    char digits[40] = "", *first = digits + sizeof digits - 1, text[80];
    for (bool goes_on = true; goes_on;) {
        unsigned remainder = 0;
        goes_on = false;
        for (size_t i = 0; i < sizeof rest.bytes; i++) {
            remainder = remainder << 8 | rest.bytes[i];
            rest.bytes[i] = (uint8_t)(remainder / 10);
            remainder %= 10;
            goes_on |= rest.bytes[i] != 0;
        }
        *--first = (char)('0' + remainder);
    }
    snprintf(text, sizeof text, "2.25.%s.%" PRId64, first, branch);
    put_text(out, tag, "UI", text);
}

static void put_file_meta(header *out, const tl_writer *writer)
{
    header group = {0};
    begin_element(&group, 0x00020001, "OB", 2); /* FileMetaInformationVersion */
    put_bytes(&group, "\0\1", 2);
    put_text(&group, 0x00020002, "UI", CT_IMAGE);
    put_uid(&group, 0x00020003, writer, FIRST_INSTANCE + writer->index);
    put_text(&group, 0x00020010, "UI", "1.2.840.10008.1.2.1"); /* TransferSyntaxUID */
    put_text(&group, 0x00020012, "UI", IMPLEMENTATION);
    out->length = PREAMBLE_BYTES;
    put_bytes(out, "DICM", 4);
    begin_element(out, 0x00020000, "UL", 4);
    put_unsigned(out, group.length, 4);
    put_bytes(out, group.bytes, group.length);
}

/* The empty elements are those that must be there even if they are not known. */
static void put_identity(header *out, const tl_writer *writer)
{
    put_text(out, 0x00080005, "CS", "ISO_IR 192");                /* SpecificCharacterSet: UTF-8 */
    put_text(out, 0x00080008, "CS", "DERIVED\\SECONDARY\\AXIAL"); /* ImageType */
    put_text(out, 0x00080016, "UI", CT_IMAGE);
    put_uid(out, 0x00080018, writer, FIRST_INSTANCE + writer->index);
    put_text(out, 0x00080020, "DA", "");         /* StudyDate */
    put_text(out, 0x00080030, "TM", "");         /* StudyTime */
    put_text(out, 0x00080050, "SH", "");         /* AccessionNumber */
    put_text(out, 0x00080060, "CS", "CT");       /* Modality */
    put_text(out, 0x00080070, "LO", "tomolith"); /* Manufacturer */
    put_text(out, 0x00080090, "PN", "");         /* ReferringPhysicianName */
    put_text(out, 0x00100010, "PN", "");         /* PatientName */
    put_text(out, 0x00100020, "LO", "");         /* PatientID */
    put_text(out, 0x00100030, "DA", "");         /* PatientBirthDate */
    put_text(out, 0x00100040, "CS", "");         /* PatientSex */
}

static void put_place(header *out, const tl_writer *writer)
{
    const tl_affine *placement = &writer->placement;
    const tl_vector across = tl_unit(tl_affine_column(placement, 0)),
                    down = tl_unit(tl_affine_column(placement, 1)), corner = tl_affine_column(placement, 3);
    const double thickness = fabs(tl_dot(tl_affine_column(placement, 2), tl_cross(across, down)));
    char instance[24];
    snprintf(instance, sizeof instance, "%" PRId64, writer->index + 1);
    put_decimals(out, 0x00180050, &thickness, 1); /* SliceThickness */
    put_text(out, 0x00180060, "DS", "");          /* KVP */
    put_text(out, 0x00185100, "CS", "");          /* PatientPosition */
    put_uid(out, 0x0020000D, writer, STUDY);
    put_uid(out, 0x0020000E, writer, SERIES);
    put_text(out, 0x00200010, "SH", "");       /* StudyID */
    put_text(out, 0x00200011, "IS", "1");      /* SeriesNumber */
    put_text(out, 0x00200012, "IS", "");       /* AcquisitionNumber */
    put_text(out, 0x00200013, "IS", instance); /* InstanceNumber */
    put_decimals(out, 0x00200032, (double[]){corner.x, corner.y, corner.z}, 3);
    put_decimals(out, 0x00200037, (double[]){across.x, across.y, across.z, down.x, down.y, down.z}, 6);
    put_uid(out, 0x00200052, writer, FRAME_OF_REFERENCE);
    put_text(out, 0x00200060, "CS", ""); /* Laterality */
    put_text(out, 0x00201040, "LO", ""); /* PositionReferenceIndicator */
}

static void put_pixel_layout(header *out, const tl_writer *writer)
{
    put_short(out, 0x00280002, 1);                  /* SamplesPerPixel */
    put_text(out, 0x00280004, "CS", "MONOCHROME2"); /* PhotometricInterpretation */
    put_short(out, 0x00280010, writer->shape[1]);
    put_short(out, 0x00280011, writer->shape[2]);
    put_decimals(out, 0x00280030, (double[]){writer->grid.voxel[1], writer->grid.voxel[0]}, 2);
    put_short(out, 0x00280100, 16);                       /* BitsAllocated */
    put_short(out, 0x00280101, 16);                       /* BitsStored */
    put_short(out, 0x00280102, 15);                       /* HighBit */
    put_short(out, 0x00280103, writer->type == TL_INT16); /* PixelRepresentation */
    put_decimals(out, 0x00281052, &writer->offset, 1);
    put_decimals(out, 0x00281053, &writer->slope, 1);
    put_text(out, 0x00281054, "LO", writer->unit ? writer->unit : TL_DICOM_NO_UNIT); /* RescaleType */
    begin_element(out, 0x7FE00010, "OW", (uint64_t)tl_writer_bytes(writer));
}

/* Or NULL. */
static const char *obstacle(const tl_writer *writer)
{
    const double rounding = 1e-4;
    if (writer->shape[0] > 1)
        return "DICOM has a file for each slice, so put #### in the name, as in ct/slice_####.dcm";
    if ((writer->type != TL_INT16 && writer->type != TL_UINT16) || !TL_LITTLE_ENDIAN)
        return "DICOM's CT images have 16 bits, so use the type uint16, or int16 for Hounsfield units";
    if (tl_max(writer->shape[1], writer->shape[2]) > UINT16_MAX || tl_writer_bytes(writer) >= UINT32_MAX)
        return "a DICOM slice is past the limit of 65535 rows or columns, or of 4 GiB";
    if (fabs(tl_dot(tl_unit(tl_affine_column(&writer->placement, 0)),
                    tl_unit(tl_affine_column(&writer->placement, 1)))) > rounding)
        return "DICOM's rows and columns are at right angles, so resample this sheared volume first";
    for (const char *c = writer->unit; c && *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\\')
            return "a unit in DICOM cannot hold \\ or a control character";
    return NULL;
}

tl_status tl_dicom_start(tl_writer *writer, tl_error *error)
{
    if (obstacle(writer)) return TL_FAIL(error, TL_ERROR_INPUT, "%s: %s", writer->name, obstacle(writer));
    header out = {0};
    put_file_meta(&out, writer);
    put_identity(&out, writer);
    put_place(&out, writer);
    put_pixel_layout(&out, writer);
    TL_TRY(tl_output_write(&writer->output, out.bytes, (int64_t)out.length, error));
    return tl_start_block(writer, (int64_t)out.length, error);
}
