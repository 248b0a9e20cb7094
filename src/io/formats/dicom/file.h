/* What one DICOM file says of its slices. Sentences here leave the file's name to the caller.
 *
 * The elements are walked here, and not by GDCM, which aborts on some damaged files, allocates whatever
 * length an element claims, and fills a file that is cut short with zeros. */
#pragma once

#include "io/samples.h"

#include <tomolith/files.h>
#include <tomolith/scan.h>

/* Our RescaleType for values without a unit. A CT image that has none, or "US", is taken to be in HU. */
#define TL_DICOM_NO_UNIT "NONE"

typedef char tl_dicom_text[68]; /* the longest value that is kept has 64 characters */

/* How a slice's pixels are stored. */
typedef struct tl_dicom_pixels {
    int64_t offset, bytes; /* of the samples, or of the items that hold them compressed */
    int32_t rows, columns, samples, bits_allocated, bits_stored, high_bit, is_signed;
    int32_t padding[2]; /* the 16 bits of each end of the values that stand for no measurement; or -1 */
    bool big_endian, compressed;
    tl_dicom_text syntax;
} tl_dicom_pixels;

/* How a radiograph was taken. Lengths are 0 if they are absent. */
typedef struct tl_dicom_exposure {
    double degrees[2]; /* the positioner's primary angle, or NaN, and its secondary one */
    double source_to_isocentre, source_to_detector;
    double pixel[2];     /* at the detector: between rows, then between columns */
    char orientation[2]; /* where in the patient the columns and the rows advance, as letters; or zeros */
    bool is_nonlinear, table_moves;
} tl_dicom_exposure;

typedef struct tl_dicom_slice {
    double height; /* along the normal, from the series; first, so that tl_compare_doubles sorts slices */
    const char *path;
    tl_dicom_text series_uid, series_number, description, modality, photometric, rescale_type;
    const char *obstacle;               /* what keeps its values from being read; or NULL */
    double position[3], orientation[6]; /* they start with NaN if absent, as does the next */
    double spacing[2];                  /* between rows, then between columns */
    double thickness;                   /* or 0 */
    double slope, intercept;
    int32_t instance; /* or 0 */
    tl_dicom_pixels pixels;
    tl_dicom_exposure exposure;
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

bool tl_is_radiograph(const tl_dicom_slice *slice);

/* Sorts radiographs by their files' InstanceNumber, and checks that they make a stack. */
tl_status tl_order_radiographs(tl_dicom_slices *slices, tl_error *error);

/* Adds the list at `place` to the primary (0) or secondary angle of a file's frames (PS3.3, C.8.7.5.1.3). */
tl_status tl_add_angle_increments(const tl_input *input, tl_span place, int axis, tl_dicom_slice *frames,
                                  int64_t count, tl_error *error);

/* Those of a reader from tl_open_dicom, in its order. */
const tl_dicom_slices *tl_dicom_frames(const tl_reader *reader);

/* Keeps what the element says of the exposure, if anything. `text` is its value without padding. */
void tl_keep_exposure(uint32_t tag, char *text, tl_dicom_exposure *exposure);
