/* Zeiss's .txrm, .txm and .xrm. Each image is a stream, with its bottom row first. */
#include "io/formats/zeiss/file.h"

#include "core/memory.h"
#include "io/format.h"
#include "io/path.h"

#include <inttypes.h>
#include <stdlib.h>

enum { IMAGES_IN_FOLDER = 100 };

tl_status tl_zeiss_numbers(const tl_ole *ole, const char *name, tl_type type, double *numbers, int64_t count,
                           tl_error *error)
{
    const tl_ole_entry *stream = tl_ole_find(ole, name);
    if (!stream || stream->bytes == 0) return TL_OK;
    TL_TRY(tl_ole_check(ole, stream, error));
    if (stream->bytes / 4 < count)
        return TL_FAIL(error, TL_ERROR_INPUT, "its %s holds %" PRId64 " numbers, but needs %" PRId64, name,
                       stream->bytes / 4, count);
    void *stored = tl_allocate(count, 4, error);
    tl_status status = stored ? tl_ole_read(ole, stream, 0, stored, 4 * count, error) : TL_ERROR_MEMORY;
    if (status == TL_OK && !TL_LITTLE_ENDIAN) tl_swap_bytes(stored, count, 4);
    for (int64_t i = 0; i < count && status == TL_OK; i++) {
        numbers[i] = tl_element(stored, type, i);
        if (!isfinite(numbers[i])) status = TL_FAIL(error, TL_ERROR_INPUT, "its %s is not finite", name);
    }
    free(stored);
    return status;
}

tl_status tl_zeiss_shape(const tl_ole *ole, int64_t shape[3], tl_error *error)
{
    static const char *const NAMES[] = {"ImageInfo/NoOfImages", "ImageInfo/ImageHeight",
                                        "ImageInfo/ImageWidth"};
    for (int axis = 0; axis < 3; axis++) {
        double length = 0;
        TL_TRY(tl_zeiss_numbers(ole, NAMES[axis], TL_UINT32, &length, 1, error));
        if (length == 0) return TL_FAIL(error, TL_ERROR_INPUT, "its %s is missing or 0", NAMES[axis]);
        shape[axis] = (int64_t)length;
    }
    double taken = 0;
    TL_TRY(tl_zeiss_numbers(ole, "ImageInfo/ImagesTaken", TL_UINT32, &taken, 1, error));
    if (taken > 0) shape[0] = tl_min(shape[0], (int64_t)taken);
    TL_TRY(tl_check_shape(shape, "the array", error));
    return tl_input_expect(&ole->input, tl_element_count(shape), error);
}

typedef enum image_set { IMAGES, REFERENCE, REFERENCES } image_set;

typedef struct stack {
    tl_reader reader;
    tl_ole ole;
    image_set set;
} stack;

typedef struct stream_name {
    char text[64];
} stream_name;

static stream_name name_of(image_set set, int64_t frame)
{
    stream_name name = {"ReferenceData/Image"};
    if (set == REFERENCES)
        snprintf(name.text, sizeof name.text, "MultiReferenceData/Image%" PRId64, frame + 1);
    if (set == IMAGES)
        snprintf(name.text, sizeof name.text, "ImageData%" PRId64 "/Image%" PRId64,
                 frame / IMAGES_IN_FOLDER + 1, frame + 1);
    return name;
}

static const tl_ole_entry *find_image(const stack *self, int64_t frame)
{
    return tl_ole_find(&self->ole, name_of(self->set, frame).text);
}

/* Whole rows are read, since each read follows the stream's chain from its start. */
static tl_status read_stack(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    const stack *self = (stack *)reader;
    const size_t size = tl_type_size(into->type);
    const int64_t columns = reader->info.shape[2], count = into->shape[1] * columns;
    void *stage = into->shape[2] < columns ? tl_allocate_aligned(count, size, error) : NULL;
    tl_status status = stage || into->shape[2] == columns ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t frame = 0; frame < into->shape[0] && status == TL_OK; frame++) {
        const tl_array to = tl_array_slice(into, 0, frame, 1),
                       rows = tl_host_array(stage ? stage : to.data, into->type, 1, into->shape[1], columns),
                       part = tl_array_slice(&rows, 2, start[2], into->shape[2]);
        status = tl_ole_read(&self->ole, find_image(self, start[0] + frame),
                             start[1] * columns * (int64_t)size, rows.data, count * (int64_t)size, error);
        if (status == TL_OK && !TL_LITTLE_ENDIAN) tl_swap_bytes(rows.data, count, size);
        if (status == TL_OK && stage) tl_array_copy(NULL, &to, &part);
    }
    free(stage);
    return status;
}

static void close_stack(tl_reader *reader) { tl_ole_close(&((stack *)reader)->ole); }

static tl_status find_type(const stack *self, tl_type *type, tl_error *error)
{
    static const char *const NAMES[] = {"ImageInfo/DataType", "ReferenceData/DataType",
                                        "MultiReferenceData/DataType"};
    enum { BYTES = 3, WORDS = 5, FLOATS = 10 };
    double code = 0;
    TL_TRY(tl_zeiss_numbers(&self->ole, NAMES[IMAGES], TL_UINT32, &code, 1, error));
    TL_TRY(tl_zeiss_numbers(&self->ole, NAMES[self->set], TL_UINT32, &code, 1, error));
    *type = code == BYTES ? TL_UINT8 : code == WORDS ? TL_UINT16 : TL_FLOAT32;
    if (code == BYTES || code == WORDS || code == FLOATS) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "its %s is %.0f, and only uint8 (3), uint16 (5) and float32 (10) can be read",
                   NAMES[self->set], code);
}

static tl_status check_images(const stack *self, tl_error *error)
{
    const tl_file_info *info = &self->reader.info;
    const int64_t total = tl_byte_count(info->shape, info->type), bytes = total / info->shape[0];
    TL_TRY(tl_input_expect(&self->ole.input, total, error));
    for (int64_t frame = 0; frame < info->shape[0]; frame++) {
        const tl_ole_entry *image = find_image(self, frame);
        if (!image || image->bytes != bytes)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "its %s has %" PRId64 " bytes, but an image of %" PRId64 " x %" PRId64
                           " %s needs %" PRId64,
                           name_of(self->set, frame).text, image ? image->bytes : 0, info->shape[1],
                           info->shape[2], tl_type_name(info->type), bytes);
        TL_TRY(tl_ole_check(&self->ole, image, error));
    }
    return TL_OK;
}

static tl_status open_stack(const char *path, image_set set, tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {read_stack, close_stack, false};
    *reader = tl_reader_new(&KIND, sizeof(stack), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    stack *self = (stack *)*reader;
    self->set = set;
    self->reader.concurrent = true;
    TL_TRY(tl_ole_open(path, &self->ole, error));
    int64_t shape[3];
    tl_type type = TL_UINT16;
    TL_TRY(tl_zeiss_shape(&self->ole, shape, error));
    if (set != IMAGES) shape[0] = 1;
    while (set == REFERENCES && find_image(self, shape[0])) shape[0]++;
    TL_TRY(find_type(self, &type, error));
    TL_TRY(tl_reader_set_array(*reader, "Zeiss", type, shape, error));
    return check_images(self, error);
}

tl_status tl_zeiss_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                        tl_error *error)
{
    (void)options;
    TL_TRY(open_stack(path, IMAGES, reader, error));
    if (!tl_has_extension(path, "txm")) return TL_OK;
    double microns = 0;
    TL_TRY(tl_zeiss_numbers(&((stack *)*reader)->ole, "ImageInfo/PixelSize", TL_FLOAT32, &microns, 1, error));
    const double voxel = microns / 1000;
    if (voxel > 0) tl_reader_set_grid(*reader, (double[]){voxel, voxel, voxel}, (double[]){0, 0, 0});
    return TL_OK;
}

tl_status tl_zeiss_open_scan(const char *path, tl_stored_scan *scan, tl_error *error)
{
    TL_TRY(tl_zeiss_open(path, NULL, &scan->projections, error));
    const tl_ole *ole = &((stack *)scan->projections)->ole;
    double is_corrected = 0;
    TL_TRY(tl_zeiss_numbers(ole, "ImageInfo/OriginalDataRefCorrected", TL_UINT32, &is_corrected, 1, error));
    if (is_corrected != 0) {
        tl_note(&scan->notes,
                "the images are already divided by their reference, as OriginalDataRefCorrected says");
        return TL_OK;
    }
    for (image_set set = REFERENCE; set <= REFERENCES && !tl_has_extension(path, "txm"); set++) {
        const tl_ole_entry *first = tl_ole_find(ole, name_of(set, 0).text);
        if (first && first->bytes > 0) return open_stack(path, set, &scan->flats, error);
    }
    return TL_OK;
}
