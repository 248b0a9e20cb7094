/* What one DICOM file says of its slices. Sentences here leave the file's name to the caller.
 *
 * The elements are walked here, and not by GDCM, which aborts on some damaged files, allocates whatever
 * length an element claims, and fills a file that is cut short with zeros. */
#pragma once

#include "io/samples.h"

#include <tomolith/scan.h>

typedef char tl_dicom_text[68]; /* the longest value that is kept has 64 characters */

/* How a slice's pixels are stored. */
typedef struct tl_dicom_pixels {
    int64_t offset, bytes; /* of the samples, or of the items that hold them compressed */
    int32_t rows, columns, samples, bits_allocated, bits_stored, high_bit, is_signed;
    int32_t padding[2]; /* the 16 bits of each end of the values that stand for no measurement; or -1 */
    bool big_endian, compressed;
    tl_dicom_text syntax;
} tl_dicom_pixels;

typedef struct tl_dicom_slice {
    double height; /* along the normal, from the series; first, so that tl_compare_doubles sorts slices */
    const char *path;
    tl_dicom_text series_uid, series_number, description, modality, photometric, rescale_type;
    const char *obstacle;               /* what keeps its values from being read; or NULL */
    double position[3], orientation[6]; /* they start with NaN if absent, as does the next */
    double spacing[2];                  /* between rows, then between columns */
    double thickness;                   /* or 0 */
    double slope, intercept;
    tl_dicom_pixels pixels;
} tl_dicom_slice;

typedef struct tl_dicom_slices {
    tl_dicom_slice *items; /* for free() */
    int64_t count;
} tl_dicom_slices;

/* A file that cannot be read may be, and a series must not go without it unnoticed. */
bool tl_may_be_dicom_file(const char *path);

/* Appends the file's slices, which point at `path`. A file that is not an image has none. */
tl_status tl_read_dicom_file(const char *path, tl_dicom_slices *slices, tl_error *error);

/* The type of a slice's stored pixels. It fails for those that cannot be read. */
tl_status tl_dicom_stored_type(const tl_dicom_slice *slice, tl_type *type, tl_error *error);

/* Fills `into` with a whole slice in that type. */
tl_status tl_read_dicom_pixels(const tl_dicom_slice *slice, const tl_array *into, tl_error *error);

/* Keeps the series with this number, unless it is empty, and fails if several are left. */
tl_status tl_choose_dicom_series(tl_dicom_slices *slices, const char *folder, const char *number,
                                 tl_error *error);

/* Sorts the slices along their normal, and checks that they make an even grid. `is_stated` is false for a
 * lone image that has no pixel size. */
tl_status tl_stack_dicom_slices(tl_dicom_slices *slices, tl_affine *placement, bool *is_stated,
                                tl_error *error);
