/* What is special to radiographs: how each was taken, and their order, which no positions give. */
#include "io/formats/dicom/file.h"

#include "core/memory.h"
#include "io/formats/header_text.h"
#include "io/path.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SOURCE_TO_DETECTOR = 0x00181110,
    SOURCE_TO_PATIENT = 0x00181111,
    TABLE_MOTION = 0x00181134,
    IMAGER_PIXEL_SPACING = 0x00181164,
    PRIMARY_ANGLE = 0x00181510,
    SECONDARY_ANGLE = 0x00181511,
    PATIENT_ORIENTATION = 0x00200020,
    INTENSITY_RELATIONSHIP = 0x00281040
};

/* One that makes no sense counts as absent, since the pixels can be read without it. */
static void keep_number(char *text, double *number)
{
    double value = 0;
    text[strcspn(text, "\\")] = 0;
    if (tl_parse_decimal(text, &value)) *number = value;
}

void tl_keep_exposure(uint32_t tag, char *text, tl_dicom_exposure *exposure)
{
    char *second = strchr(text, '\\');
    if (tag == SOURCE_TO_DETECTOR) keep_number(text, &exposure->source_to_detector);
    if (tag == SOURCE_TO_PATIENT) keep_number(text, &exposure->source_to_isocentre);
    if (tag == PRIMARY_ANGLE) keep_number(text, &exposure->degrees[0]);
    if (tag == SECONDARY_ANGLE) keep_number(text, &exposure->degrees[1]);
    if (tag == TABLE_MOTION) exposure->table_moves = tl_same_word(text, "DYNAMIC");
    if (tag == INTENSITY_RELATIONSHIP) exposure->is_nonlinear = *text && !tl_same_word(text, "LIN");
    if (tag == IMAGER_PIXEL_SPACING && second) {
        keep_number(second + 1, &exposure->pixel[1]);
        keep_number(text, &exposure->pixel[0]);
    }
    if (tag == PATIENT_ORIENTATION && second) {
        exposure->orientation[0] = text[0];
        exposure->orientation[1] = second[1 + strspn(second + 1, " ")];
    }
}

bool tl_is_radiograph(const tl_dicom_slice *slice)
{
    return tl_word_is_among(slice->modality, "CR DX IO MG PX RF RG RTIMAGE XA") && isnan(slice->position[0]);
}

static tl_status parse_increments(char *text, int axis, tl_dicom_slice *frames, int64_t count,
                                  tl_error *error)
{
    tl_commas_to_points(text);
    int64_t values = 1;
    for (char *c = strchr(text, '\\'); c; c = strchr(c, '\\'), values++) *c = ' ';
    const char *rest = values == 1 || values == count ? text : NULL;
    double increment = 0;
    for (int64_t frame = 0; frame < count && rest; frame++) {
        if (frame < values) rest = tl_take_numbers(rest, &increment, 1);
        if (!isfinite(increment)) rest = NULL;
        frames[frame].exposure.degrees[axis] += values == count ? increment : (double)frame * increment;
    }
    if (rest) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "its Positioner%sAngleIncrement must be one finite number, or one for each of its %" PRId64
                   " frames",
                   axis == 0 ? "Primary" : "Secondary", count);
}

tl_status tl_add_angle_increments(const tl_input *input, tl_span place, int axis, tl_dicom_slice *frames,
                                  int64_t count, tl_error *error)
{
    enum { MOST_BYTES = 2 << 20 };
    const int64_t bytes = place.end - place.first;
    if (bytes > MOST_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "its list of angles is past the limit of 2 MiB");
    char *text = tl_allocate(bytes + 1, 1, error);
    tl_status status = text ? tl_input_read(input, place.first, text, bytes, error) : TL_ERROR_MEMORY;
    if (status == TL_OK && text[strspn(text, " ")])
        status = parse_increments(text, axis, frames, count, error);
    free(text);
    return status;
}

static int compare_frames(const void *first, const void *second)
{
    const tl_dicom_slice *a = first, *b = second;
    if (a->instance != b->instance) return a->instance < b->instance ? -1 : 1;
    return (a->height > b->height) - (a->height < b->height);
}

/* Views without angles are spread evenly, so a missing one would turn all that follow. */
static const char *fault_between(const tl_dicom_slice *a, const tl_dicom_slice *b)
{
    if (!tl_is_radiograph(b)) return "are not both radiographs";
    if (a->pixels.rows != b->pixels.rows || a->pixels.columns != b->pixels.columns) return "differ in size";
    if (a->path == b->path) return NULL;
    if (a->instance == b->instance)
        return "have the same InstanceNumber or none, so their order is not known";
    if (b->instance - a->instance != 1 && isnan(b->exposure.degrees[0]))
        return "are neighbours, but their InstanceNumbers are not, as if some files were missing";
    return NULL;
}

tl_status tl_order_radiographs(tl_dicom_slices *slices, tl_error *error)
{
    tl_dicom_slice *frames = slices->items;
    for (int64_t i = 0; i < slices->count; i++) frames[i].height = (double)i;
    qsort(frames, (size_t)slices->count, sizeof *frames, compare_frames);
    for (int64_t i = 1; i < slices->count; i++) {
        const char *fault = fault_between(&frames[i - 1], &frames[i]);
        if (fault)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s and %s %s", tl_base_name(frames[i - 1].path),
                           tl_base_name(frames[i].path), fault);
    }
    return TL_OK;
}
