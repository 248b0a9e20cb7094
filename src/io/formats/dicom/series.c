/* A DICOM series as one array of rescaled values. */
#include "core/memory.h"
#include "io/format.h"
#include "io/formats/dicom/codec.h"
#include "io/formats/dicom/file.h"
#include "io/listing.h"
#include "io/path.h"

#include <math.h>
#include <stdlib.h>

typedef struct series {
    tl_reader reader;
    char *source; /* the reader's name, without the number of a series */
    tl_listing files;
    tl_dicom_slices slices;
    tl_array stored; /* the pixels of the slice that was read last */
    const tl_dicom_slice *loaded;
    double *row;
} series;

/* In "folder:3", the number; or an empty string. */
static const char *series_number(const char *path)
{
    const char *colon = strrchr(path, ':'), *end = path + strlen(path);
    return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] && !tl_path_exists(path)
               ? colon + 1
               : end;
}

static char *without_number(const char *path, tl_error *error)
{
    const char *number = series_number(path);
    return tl_new_text(error, "%.*s", (int)(number - path) - (*number != 0), path);
}

static bool is_member(const char *path)
{
    return tl_has_extension(path, TL_DICOM_EXTENSIONS) ||
           (!tl_names_format(path) && tl_may_be_dicom_file(path));
}

/* What else is wrong with the listing is told when it is opened as a series. */
static tl_status lists_dicom(const char *source, bool *has_dicom, tl_error *error)
{
    tl_listing files = {0};
    const tl_status status = tl_list_files(source, TL_LIST_EVERY_KIND, &files, error);
    bool has_tiff = false;
    for (int64_t i = 0; status == TL_OK && i < files.count && !has_tiff; i++)
        has_tiff = tl_has_extension(files.paths[i], TL_TIFF_EXTENSIONS);
    for (int64_t i = 0; status == TL_OK && i < files.count && !has_tiff && !*has_dicom; i++)
        *has_dicom = is_member(files.paths[i]);
    tl_listing_free(&files);
    return status == TL_ERROR_MEMORY ? status : TL_OK;
}

tl_status tl_names_dicom(const char *path, bool *found, tl_error *error)
{
    char *source = without_number(path, error);
    if (!source) return TL_ERROR_MEMORY;
    const bool is_series = tl_names_series(source);
    *found = !is_series && is_member(source);
    const tl_status status = is_series ? lists_dicom(source, found, error) : TL_OK;
    free(source);
    return status;
}

static tl_status load(series *self, const tl_dicom_slice *slice, tl_error *error)
{
    if (self->loaded == slice) return TL_OK;
    const int64_t *shape = self->reader.info.shape;
    if (!self->stored.data) {
        void *room = tl_allocate_aligned(shape[1] * shape[2], sizeof(uint32_t), error);
        self->stored = tl_host_array(room, TL_UINT32, 1, shape[1], shape[2]);
        if (!room) return TL_ERROR_MEMORY;
    }
    self->loaded = NULL;
    TL_TRY(tl_dicom_stored_type(slice, &self->stored.type, error));
    TL_TRY(tl_read_dicom_pixels(slice, &self->stored, error));
    self->loaded = slice;
    return TL_OK;
}

/* Or NULL. CT is in Hounsfield units unless it names another, and "US" stands for unspecified. */
static const char *unit_of(const tl_dicom_slice *slice)
{
    if (tl_same_word(slice->rescale_type, TL_DICOM_NO_UNIT)) return NULL;
    if (*slice->rescale_type && !tl_same_word(slice->rescale_type, "US")) return slice->rescale_type;
    return tl_same_word(slice->modality, "CT") ? "HU" : NULL;
}

static bool is_padding(const tl_dicom_slice *slice, int64_t stored)
{
    const tl_dicom_pixels *pixels = &slice->pixels;
    const char *unit = unit_of(slice);
    if (pixels->padding[0] < 0 || !unit || !tl_same_word(unit, "HU")) return false;
    const int64_t one_end = tl_low_bits(pixels->padding[0], 16, pixels->is_signed),
                  other = tl_low_bits(pixels->padding[1], 16, pixels->is_signed);
    return stored >= tl_min(one_end, other) && stored <= tl_max(one_end, other);
}

/* Padding above CT's usual scale would pass for metal. Any other is air already, or else a stale field of an
 * image that was rescaled, whose value real tissue has too. */
static void rescale_row(const series *self, int64_t first, int64_t count)
{
    enum { AIR = -1000, DENSEST = 3071 };
    const tl_dicom_slice *slice = self->loaded;
    for (int64_t i = 0; i < count; i++) {
        const int64_t stored =
            tl_low_bits((int64_t)tl_element(self->stored.data, self->stored.type, first + i),
                        slice->pixels.bits_stored, slice->pixels.is_signed);
        const double value = slice->slope * (double)stored + slice->intercept;
        self->row[i] = value > DENSEST && is_padding(slice, stored) ? AIR : value;
    }
}

static tl_status read_series(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    series *self = (series *)reader;
    const tl_array values = tl_host_array(self->row, TL_FLOAT64, 1, 1, into->shape[2]);
    for (int64_t frame = 0; frame < into->shape[0]; frame++) {
        const tl_dicom_slice *slice = &self->slices.items[start[0] + frame];
        TL_TRY(tl_blame(error, load(self, slice, error), slice->path));
        const tl_array plane = tl_array_slice(into, 0, frame, 1);
        for (int64_t row = 0; row < into->shape[1]; row++) {
            const tl_array line = tl_array_slice(&plane, 1, row, 1);
            rescale_row(self, tl_array_offset(&self->stored, 0, start[1] + row, start[2]), into->shape[2]);
            tl_array_copy(NULL, &line, &values);
        }
    }
    return TL_OK;
}

static void close_series(tl_reader *reader)
{
    series *self = (series *)reader;
    tl_listing_free(&self->files);
    free(self->slices.items);
    free(self->stored.data);
    free(self->row);
    free(self->source);
}

static tl_status collect_file(series *self, const char *path, tl_error *error)
{
    TL_TRY(tl_list_input(&self->reader.inputs, path, error));
    return tl_blame(error, tl_read_dicom_file(path, &self->slices, error), path);
}

static tl_status collect_slices(series *self, tl_error *error)
{
    if (!tl_names_series(self->source)) return collect_file(self, self->source, error);
    TL_TRY(tl_list_files(self->source, TL_LIST_EVERY_KIND, &self->files, error));
    for (char **path = self->files.paths; path < self->files.paths + self->files.count; path++)
        if (is_member(*path)) TL_TRY(collect_file(self, *path, error));
    return TL_OK;
}

/* Each slice has a scale of its own. */
static tl_status find_type(const tl_dicom_slices *slices, tl_type *type, tl_error *error)
{
    for (const tl_dicom_slice *slice = slices->items; slice < slices->items + slices->count; slice++) {
        tl_type own = TL_UINT8;
        TL_TRY(tl_blame(error, tl_dicom_stored_type(slice, &own, error), slice->path));
        const double span = ldexp(1, slice->pixels.bits_stored),
                     lowest = slice->pixels.is_signed ? -span / 2 : 0;
        if (slice->slope != 1 || slice->intercept != 0)
            own = tl_type_for_scale(&(tl_value_scale){slice->slope, slice->intercept, NULL}, lowest,
                                    lowest + span - 1);
        if (slice == slices->items || own == *type)
            *type = own;
        else
            *type = own == TL_FLOAT64 || *type == TL_FLOAT64 || slice->pixels.bits_stored > 24 ? TL_FLOAT64
                                                                                               : TL_FLOAT32;
    }
    return TL_OK;
}

static tl_status make_volume(series *self, tl_type type, tl_error *error)
{
    tl_affine placement;
    bool is_stated = false;
    tl_dicom_slices placed = self->slices;
    if (tl_is_radiograph(placed.items)) {
        TL_TRY(tl_order_radiographs(&self->slices, error));
        self->reader.is_nonlinear = placed.count > 1 && placed.items->exposure.is_nonlinear;
        placed.count = 1;
    }
    TL_TRY(tl_stack_dicom_slices(&placed, &placement, &is_stated, error));
    const tl_dicom_slice *first = self->slices.items;
    const int64_t shape[3] = {self->slices.count, first->pixels.rows, first->pixels.columns};
    TL_TRY(tl_reader_set_array(&self->reader, "DICOM", type, shape, error));
    memcpy(self->reader.piece, (int64_t[]){1, shape[1], shape[2]}, sizeof self->reader.piece);
    self->reader.info.values.unit = unit_of(first);
    self->reader.info.axes = shape[0] == 1 ? 2 : 3;
    self->row = tl_allocate(shape[2], sizeof *self->row, error);
    if (!self->row) return TL_ERROR_MEMORY;
    return is_stated ? tl_reader_set_placement(&self->reader, &placement, error) : TL_OK;
}

const tl_dicom_slices *tl_dicom_frames(const tl_reader *reader) { return &((const series *)reader)->slices; }

tl_status tl_open_dicom(const char *path, tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {read_series, close_series, true};
    *reader = tl_reader_new(&KIND, sizeof(series), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    series *self = (series *)*reader;
    self->source = without_number(path, error);
    if (!self->source) return TL_ERROR_MEMORY;
    tl_type type = TL_INT16;
    TL_TRY(collect_slices(self, error));
    TL_TRY(tl_blame(error, tl_choose_dicom_series(&self->slices, self->source, series_number(path), error),
                    path));
    TL_TRY(find_type(&self->slices, &type, error));
    return tl_blame(error, make_volume(self, type, error), path);
}
