#include "io/formats/dicom/file.h"

#include "core/memory.h"
#include "io/formats/header_text.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#define ITEM 0xFFFEE000U
#define ITEM_END 0xFFFEE00DU
#define SEQUENCE_END 0xFFFEE0DDU
#define UNDEFINED_LENGTH 0xFFFFFFFFU
#define CT_AND_MR_CLASSES "1.2.840.10008.5.1.4.1.1.2 1.2.840.10008.5.1.4.1.1.2.1 1.2.840.10008.5.1.4.1.1.4"

enum {
    STORED_SOP_CLASS = 0x00020002,
    TRANSFER_SYNTAX = 0x00020010,
    IMAGE_TYPE = 0x00080008,
    SOP_CLASS = 0x00080016,
    MODALITY = 0x00080060,
    SERIES_DESCRIPTION = 0x0008103E,
    SLICE_THICKNESS = 0x00180050,
    PRIMARY_INCREMENT = 0x00181520,
    SECONDARY_INCREMENT = 0x00181521,
    SOURCE_TO_ISOCENTRE = 0x00189402,
    POSITIONER_POSITION = 0x00189405,
    X_RAY_GEOMETRY = 0x00189476,
    SERIES_UID = 0x0020000E,
    SERIES_NUMBER = 0x00200011,
    INSTANCE_NUMBER = 0x00200013,
    POSITION = 0x00200032,
    ORIENTATION = 0x00200037,
    PLANE_POSITION = 0x00209113,
    PLANE_ORIENTATION = 0x00209116,
    ORIENTATION_IN_FRAME = 0x00209450,
    SAMPLES_PER_PIXEL = 0x00280002,
    PHOTOMETRIC = 0x00280004,
    NUMBER_OF_FRAMES = 0x00280008,
    ROWS = 0x00280010,
    COLUMNS = 0x00280011,
    PIXEL_SPACING = 0x00280030,
    BITS_ALLOCATED = 0x00280100,
    BITS_STORED = 0x00280101,
    HIGH_BIT = 0x00280102,
    PIXEL_REPRESENTATION = 0x00280103,
    PADDING_VALUE = 0x00280120,
    PADDING_LIMIT = 0x00280121,
    INTENSITY_SIGN = 0x00281041,
    RESCALE_INTERCEPT = 0x00281052,
    RESCALE_SLOPE = 0x00281053,
    RESCALE_TYPE = 0x00281054,
    MODALITY_TABLE = 0x00283000,
    PIXEL_MEASURES = 0x00289110,
    VALUE_TRANSFORMATION = 0x00289145,
    FRAME_PIXEL_PROPERTIES = 0x00289443,
    DOSE_SCALING = 0x3004000E,
    SHARED_GROUPS = 0x52009229,
    PER_FRAME_GROUPS = 0x52009230,
    PIXEL_DATA = 0x7FE00010
};

enum {
    PREAMBLE_BYTES = 128,
    MAGIC_BYTES = 4,
    HEAD_BYTES = PREAMBLE_BYTES + MAGIC_BYTES,
    MOST_DEPTH = 32,
    MAX_FRAMES = 1 << 16,
    MAX_SLICES = 1 << 20
};

typedef struct walk {
    tl_input input;
    int64_t at;
    tl_input_window window;
    bool explicit_types, big_endian;
    double frames;
    int64_t frames_seen;
    tl_dicom_text sop_class;
    tl_span increments[2]; /* where the lists of the positioner's two angles lie */
    tl_dicom_slices *slices;
} walk;

typedef struct element {
    uint32_t tag, length;
    bool unknown_type; /* its contents are then implicit and little endian */
    bool is_words;
} element;

/* Points at the next `bytes` of the file, without moving on. */
static tl_status peek(walk *self, int64_t bytes, const uint8_t **data, tl_error *error)
{
    return tl_input_peek(&self->input, &self->window, self->at, bytes, data, error);
}

static uint32_t number(const walk *self, const uint8_t *data, int bytes)
{
    return (uint32_t)tl_unsigned_at(data, bytes, self->big_endian);
}

/* Moves to the element's value, and checks that the file holds it. */
static tl_status next_element(walk *self, element *found, tl_error *error)
{
    const uint8_t *data = NULL;
    TL_TRY(peek(self, 8, &data, error));
    const char type[3] = {(char)data[4], (char)data[5], 0};
    *found = (element){.tag = number(self, data, 2) << 16 | number(self, data + 2, 2),
                       .length = number(self, data + 4, 4)};
    self->at += 8;
    if (self->explicit_types && found->tag < ITEM) {
        found->length = number(self, data + 6, 2);
        found->unknown_type = strcmp(type, "UN") == 0;
        found->is_words = strcmp(type, "OW") == 0;
        if (tl_word_is_among(type, "OB OD OF OL OV OW SQ SV UC UN UR UT UV")) {
            TL_TRY(peek(self, 4, &data, error));
            found->length = number(self, data, 4);
            self->at += 4;
        }
    }
    return found->length == UNDEFINED_LENGTH ? TL_OK
                                             : tl_input_expect(&self->input, self->at + found->length, error);
}

static void keep_text(tl_dicom_text into, const char *value)
{
    snprintf(into, sizeof(tl_dicom_text), "%.64s", value);
}

static tl_status keep_numbers(char *value, const char *name, double *numbers, int count, tl_error *error)
{
    if (!*value) return TL_OK;
    for (char *c = strchr(value, '\\'); c; c = strchr(c, '\\')) *c = ' ';
    tl_commas_to_points(value); /* which some writers take from their locale */
    const char *rest = tl_take_numbers(value, numbers, count);
    bool good = rest && !*rest;
    for (int i = 0; i < count && good; i++) good = isfinite(numbers[i]);
    return good ? TL_OK
                : TL_FAIL(error, TL_ERROR_INPUT, "its %s is \"%.80s\", but must be %d finite numbers", name,
                          value, count);
}

static void keep_short(const walk *self, uint32_t tag, const uint8_t *data, tl_dicom_pixels *pixels)
{
    const int32_t value = (int32_t)number(self, data, 2);
    if (tag == SAMPLES_PER_PIXEL) pixels->samples = value;
    if (tag == ROWS) pixels->rows = value;
    if (tag == COLUMNS) pixels->columns = value;
    if (tag == BITS_ALLOCATED) pixels->bits_allocated = value;
    if (tag == BITS_STORED) pixels->bits_stored = value;
    if (tag == HIGH_BIT) pixels->high_bit = value;
    if (tag == PIXEL_REPRESENTATION) pixels->is_signed = value;
    if (tag == PADDING_VALUE) pixels->padding[0] = value;
    if (tag == PADDING_VALUE || tag == PADDING_LIMIT) pixels->padding[1] = value;
}

static double float_at(const walk *self, const uint8_t *data)
{
    const uint32_t bits = number(self, data, 4);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static tl_status keep_value(walk *self, const element *given, tl_dicom_slice *slice, tl_error *error)
{
    char value[256];
    const uint8_t *data = NULL;
    size_t length = (size_t)tl_min(given->length, sizeof value - 1);
    TL_TRY(peek(self, (int64_t)length, &data, error));
    if (length == 2) keep_short(self, given->tag, data, &slice->pixels);
    memcpy(value, data, length);
    while (length > 0 && (value[length - 1] == ' ' || value[length - 1] == 0)) length--;
    value[length] = 0;
    char *text = value + strspn(value, " ");
    const uint32_t tag = given->tag;
    if (tag == TRANSFER_SYNTAX) keep_text(slice->pixels.syntax, text);
    if (tag == SOP_CLASS || tag == STORED_SOP_CLASS) keep_text(self->sop_class, text);
    if (tag == MODALITY) keep_text(slice->modality, text);
    if (tag == SERIES_DESCRIPTION) keep_text(slice->description, text);
    if (tag == SERIES_UID) keep_text(slice->series_uid, text);
    if (tag == SERIES_NUMBER) keep_text(slice->series_number, text);
    if (tag == PHOTOMETRIC) keep_text(slice->photometric, text);
    if (tag == RESCALE_TYPE) keep_text(slice->rescale_type, text);
    if (tag == IMAGE_TYPE && strstr(text, "\\MOSAIC")) slice->obstacle = "it is a mosaic of many slices";
    if (tag == SLICE_THICKNESS) slice->thickness = tl_parse_number(text, NULL);
    if (tag == INSTANCE_NUMBER) slice->instance = (int32_t)tl_clamp(strtoll(text, NULL, 10), 0, INT32_MAX);
    if (tag == SOURCE_TO_ISOCENTRE && given->length == 4)
        slice->exposure.source_to_isocentre = float_at(self, data);
    if (tag == PRIMARY_INCREMENT || tag == SECONDARY_INCREMENT)
        self->increments[tag == SECONDARY_INCREMENT] = (tl_span){self->at, self->at + given->length};
    if (tag == INTENSITY_SIGN && given->length == 2 && (int16_t)number(self, data, 2) < 0)
        slice->exposure.is_nonlinear = true;
    tl_keep_exposure(tag, text, &slice->exposure);
    if (tag == NUMBER_OF_FRAMES) return keep_numbers(text, "NumberOfFrames", &self->frames, 1, error);
    if (tag == POSITION) return keep_numbers(text, "ImagePositionPatient", slice->position, 3, error);
    if (tag == ORIENTATION)
        return keep_numbers(text, "ImageOrientationPatient", slice->orientation, 6, error);
    if (tag == PIXEL_SPACING) return keep_numbers(text, "PixelSpacing", slice->spacing, 2, error);
    if (tag == RESCALE_SLOPE) return keep_numbers(text, "RescaleSlope", &slice->slope, 1, error);
    if (tag == DOSE_SCALING) return keep_numbers(text, "DoseGridScaling", &slice->slope, 1, error);
    if (tag == RESCALE_INTERCEPT) return keep_numbers(text, "RescaleIntercept", &slice->intercept, 1, error);
    return TL_OK;
}

static tl_status add_slice(tl_dicom_slices *slices, const tl_dicom_slice *slice, tl_error *error)
{
    if (slices->count == MAX_SLICES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the series is past the limit of %d slices", MAX_SLICES);
    tl_dicom_slice *grown = tl_grow(slices->items, slices->count, sizeof *grown, error);
    if (!grown) return TL_ERROR_MEMORY;
    slices->items = grown;
    slices->items[slices->count++] = *slice;
    return TL_OK;
}

/* A sequence or an item that is being walked. */
typedef struct level {
    int64_t end;           /* or INT64_MAX, where a delimiter ends it */
    tl_dicom_slice *slice; /* takes the values in it; or NULL */
    bool holds_frames, is_frame;
    bool explicit_types, big_endian; /* around it */
} level;

static bool describes_slices(uint32_t tag)
{
    return tag == SHARED_GROUPS || tag == PER_FRAME_GROUPS || tag == PLANE_POSITION ||
           tag == PLANE_ORIENTATION || tag == PIXEL_MEASURES || tag == VALUE_TRANSFORMATION ||
           tag == POSITIONER_POSITION || tag == X_RAY_GEOMETRY || tag == ORIENTATION_IN_FRAME ||
           tag == FRAME_PIXEL_PROPERTIES;
}

static level enter(walk *self, const level *outer, const element *given, tl_dicom_slice *frame)
{
    level inner = {
        .end = given->length == UNDEFINED_LENGTH ? INT64_MAX : self->at + given->length,
        .slice = given->tag == ITEM || describes_slices(given->tag) ? outer->slice : NULL,
        .explicit_types = self->explicit_types,
        .big_endian = self->big_endian,
    };
    inner.holds_frames = inner.slice && inner.slice != frame && given->tag == PER_FRAME_GROUPS;
    inner.is_frame = inner.slice && outer->holds_frames && given->tag == ITEM;
    if (inner.is_frame) {
        *frame = *inner.slice; /* what the frames share comes before them */
        inner.slice = frame;
    }
    if (given->unknown_type) self->explicit_types = self->big_endian = false;
    return inner;
}

static tl_status leave(walk *self, const level *inner, tl_error *error)
{
    self->explicit_types = inner->explicit_types;
    self->big_endian = inner->big_endian;
    if (!inner->is_frame) return TL_OK;
    if (++self->frames_seen > MAX_FRAMES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file is past the limit of %d frames", MAX_FRAMES);
    return add_slice(self->slices, inner->slice, error);
}

static bool holds_item(walk *self, const element *sequence)
{
    const uint8_t *data = NULL;
    return sequence->length > 0 && peek(self, 4, &data, NULL) == TL_OK &&
           number(self, data + 2, 2) != (SEQUENCE_END & 0xFFFF);
}

/* Stops at the value of the file's pixel data, which `last` then is, or else at the file's end. */
static tl_status walk_elements(walk *self, tl_dicom_slice *common, element *last, tl_error *error)
{
    tl_dicom_slice frame;
    level levels[1 + MOST_DEPTH] = {{.end = self->input.bytes, .slice = common}}, *now = levels;
    while (now > levels || self->at < now->end) {
        if (self->at >= now->end) {
            TL_TRY(leave(self, now--, error));
            continue;
        }
        TL_TRY(next_element(self, last, error));
        if (last->tag == PIXEL_DATA && now == levels) return TL_OK;
        if (last->tag == MODALITY_TABLE && now->slice && holds_item(self, last))
            now->slice->obstacle = "its real values come from a table (ModalityLUTSequence)";
        if (last->tag == ITEM_END || last->tag == SEQUENCE_END) {
            if (now->end == INT64_MAX) TL_TRY(leave(self, now--, error));
        } else if (last->length == UNDEFINED_LENGTH ||
                   (now->slice && (last->tag == ITEM || describes_slices(last->tag)))) {
            if (now == levels + MOST_DEPTH)
                return TL_FAIL(error, TL_ERROR_INPUT,
                               "its sequences and items are nested past the limit of %d levels", MOST_DEPTH);
            now[1] = enter(self, now, last, &frame);
            now++;
        } else {
            if (now->slice) TL_TRY(keep_value(self, last, now->slice, error));
            self->at += last->length;
        }
    }
    last->tag = 0;
    return TL_OK;
}

/* Where the elements start; or -1. Old files have no preamble, and begin with an early tag of group 8. */
static int64_t find_start(const uint8_t head[HEAD_BYTES])
{
    if (memcmp(head + PREAMBLE_BYTES, "DICM", MAGIC_BYTES) == 0) return HEAD_BYTES;
    return head[0] == 8 && head[1] == 0 && head[2] <= 0x16 && head[3] == 0 && head[7] == 0 ? 0 : -1;
}

/* Group 2 is always explicit and little endian, and says how the rest is written. */
static tl_status read_syntax(walk *self, tl_dicom_slice *common, tl_error *error)
{
    const uint8_t *data = NULL;
    self->explicit_types = true;
    for (;;) {
        TL_TRY(peek(self, 8, &data, error));
        if (number(self, data, 2) != 2) break;
        element found;
        TL_TRY(next_element(self, &found, error));
        TL_TRY(keep_value(self, &found, common, error));
        self->at += found.length;
    }
    const char *syntax = common->pixels.syntax;
    if (strcmp(syntax, "1.2.840.10008.1.2.1.99") == 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its transfer syntax deflates the whole file, which cannot be read");
    self->big_endian = strcmp(syntax, "1.2.840.10008.1.2.2") == 0;
    self->explicit_types = data[4] >= 'A' && data[4] <= 'Z' && data[5] >= 'A' && data[5] <= 'Z';
    return TL_OK;
}

/* The first item is a table of offsets, which is often empty. Each of the others is a frame or a part of one.
 */
static tl_status locate_compressed(walk *self, tl_dicom_slice *frames, int64_t count, tl_error *error)
{
    int64_t fragments = -1;
    for (;; fragments++) {
        const int64_t start = self->at;
        element item;
        TL_TRY(next_element(self, &item, error));
        if (item.tag == SEQUENCE_END) break;
        if (item.tag != ITEM || item.length == UNDEFINED_LENGTH)
            return TL_FAIL(error, TL_ERROR_INPUT, "the DICOM data are damaged near byte %" PRId64, self->at);
        self->at += item.length;
        if (fragments < 0) continue;
        tl_dicom_pixels *pixels = &frames[tl_min(fragments, count - 1)].pixels;
        if (fragments < count) pixels->offset = start;
        pixels->bytes = self->at - pixels->offset;
        pixels->compressed = true;
    }
    if (fragments == count || (count == 1 && fragments > 1)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "it has %" PRId64 " compressed fragments for %" PRId64 " frames, and each frame needs one",
                   tl_max(fragments, 0), count);
}

static tl_status locate_plain(const walk *self, const element *given, tl_dicom_slice *frames, int64_t count,
                              tl_error *error)
{
    int64_t used = 0;
    for (tl_dicom_slice *frame = frames; frame < frames + count; frame++) {
        tl_dicom_pixels *pixels = &frame->pixels;
        pixels->offset = self->at + used;
        pixels->bytes = (int64_t)pixels->rows * pixels->columns * tl_min(pixels->bits_allocated, 64) / 8;
        pixels->big_endian = self->big_endian;
        if (self->big_endian && given->is_words && pixels->bits_allocated != 16)
            frame->obstacle = "its pixels are packed in big-endian words of another width than theirs";
        used += pixels->bytes;
    }
    if (used <= given->length) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "it has %" PRId64 " bytes of pixels where its header promises %" PRId64,
                   (int64_t)given->length, used);
}

/* Without a group for each frame, a run of radiographs differs only in its angles. */
static tl_status add_frames(walk *self, const tl_dicom_slice *common, tl_error *error)
{
    if (!tl_is_radiograph(common) || self->frames <= 1) return add_slice(self->slices, common, error);
    if (self->frames > MAX_FRAMES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file is past the limit of %d frames", MAX_FRAMES);
    const int64_t first = self->slices->count, count = (int64_t)self->frames;
    TL_TRY(tl_input_expect(&self->input, self->at + count, error));
    for (int64_t frame = 0; frame < count; frame++) TL_TRY(add_slice(self->slices, common, error));
    for (int axis = 0; axis < 2; axis++)
        TL_TRY(tl_add_angle_increments(&self->input, self->increments[axis], axis,
                                       self->slices->items + first, count, error));
    return TL_OK;
}

static tl_status read_file(walk *self, tl_dicom_slice *common, tl_error *error)
{
    tl_dicom_slices *slices = self->slices;
    const int64_t first = slices->count;
    uint8_t head[HEAD_BYTES] = {0};
    if (self->input.bytes >= HEAD_BYTES) TL_TRY(tl_input_read(&self->input, 0, head, HEAD_BYTES, error));
    self->at = find_start(head);
    if (self->at < 0) return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short, or is not DICOM");
    element last = {0};
    TL_TRY(read_syntax(self, common, error));
    TL_TRY(walk_elements(self, common, &last, error));
    if (last.tag != PIXEL_DATA) {
        slices->count = first;
        const bool is_image = common->pixels.rows > 0 || tl_word_is_among(self->sop_class, CT_AND_MR_CLASSES);
        return is_image ? TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short, or has no integer pixels")
                        : TL_OK;
    }
    if (slices->count == first) TL_TRY(add_frames(self, common, error));
    const int64_t count = slices->count - first;
    if ((double)count != self->frames)
        return TL_FAIL(error, TL_ERROR_INPUT, "it has %g frames, but gives the positions of %" PRId64,
                       self->frames, count);
    return last.length == UNDEFINED_LENGTH ? locate_compressed(self, slices->items + first, count, error)
                                           : locate_plain(self, &last, slices->items + first, count, error);
}

tl_status tl_read_dicom_file(const char *path, tl_dicom_slices *slices, tl_error *error)
{
    walk self = {.frames = 1, .slices = slices};
    tl_dicom_slice common = {.path = path,
                             .position = {NAN},
                             .orientation = {NAN},
                             .spacing = {NAN},
                             .slope = 1,
                             .exposure.degrees = {NAN},
                             .pixels = {.samples = 1, .padding = {-1, -1}}};
    tl_status status = tl_input_open(path, &self.input, error);
    if (status == TL_OK) status = read_file(&self, &common, error);
    tl_input_close(&self.input);
    return status;
}

bool tl_may_be_dicom_file(const char *path)
{
    struct stat entry;
    if (stat(path, &entry) != 0 || !S_ISREG(entry.st_mode) || entry.st_size < HEAD_BYTES) return false;
    uint8_t head[HEAD_BYTES];
    return tl_read_file_start(path, head, HEAD_BYTES) < 0 || find_start(head) >= 0;
}
