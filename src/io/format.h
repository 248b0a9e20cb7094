/* The table of file formats. A new format is one row in format.c, and its functions. */
#pragma once

#include "io/numbering.h"
#include "io/reader.h"
#include "io/text.h"
#include "io/writer.h"

/* What a file of projections says of its scan. It starts zeroed, and any part may be missing. */
typedef struct tl_stored_scan {
    bool is_scan; /* the file follows a convention for scans, and is more than an array */
    tl_reader *projections, *flats, *darks;
    tl_places places; /* of the projections, where some may be missing */
    double *degrees;
    int64_t angle_count;
    tl_notes angle_notes;             /* what was assumed in order to read the angles */
    tl_notes notes;                   /* what the file states, but is not applied */
    double pixel[2], sample_pixel[2]; /* the detector's, and what the optics make of it at the sample; or 0 */
    bool lacks_angle_unit;            /* so `degrees` may be radians */
    bool flip_rows, flip_columns;     /* the frames are stored in reverse */
    bool is_rolled;                   /* by an angle whose sign the file leaves open */
    double *written; /* 1 for each projection, or 0 if it was never written; or NULL if all were */
    /* Why a fact that the file should hold cannot be had from it; or empty. A scan file may supply it. */
    tl_error unknown_angles, unknown_flips, unknown_pixel;
    tl_inputs inputs; /* the files that it came from, beyond those of its readers */
} tl_stored_scan;

void tl_stored_scan_free(tl_stored_scan *scan);

/* The caller puts the file's name before their sentences, and frees what they leave even if they fail. */
typedef tl_status tl_open_reader_function(const char *path, const tl_reader_options *options,
                                          tl_reader **reader, tl_error *error);
typedef tl_status tl_open_scan_function(const char *path, tl_stored_scan *scan, tl_error *error);

/* Writes the header to the writer's open output, and sets its kind. */
typedef tl_status tl_start_writer_function(tl_writer *writer, tl_error *error);

typedef struct tl_format {
    const char *name, *extensions;
    tl_open_reader_function *open_reader;    /* or NULL */
    tl_start_writer_function *start_writer;  /* or NULL; both are if the build lacks the format's library */
    tl_open_scan_function *open_scan;        /* or NULL */
    tl_start_writer_function *complete_file; /* adds what follows from all the frames, in any run; or NULL */
    bool writes_series;                      /* its file is whole as soon as the last frame is written */
    bool is_folder;                          /* its writer gets an open draft, in place of an open output */
    bool writes_channels, writes_time, compresses;
    bool is_bare;        /* it has no room for a value scale */
    bool is_upright;     /* it states a grid, but has no room for a direction */
    bool needs_identity; /* the writer's */
} tl_format;

#define TL_TIFF_EXTENSIONS "tif tiff btf tf8"
#define TL_JPEG_EXTENSIONS "jpg jpeg jpe jfif"
#define TL_DICOM_EXTENSIONS "dcm dicom ima"
#define TL_TILT_SERIES_EXTENSIONS "mrc mrcs st ali"
#define TL_RAW_EXTENSIONS "raw bin"

tl_status tl_find_input_format(const char *path, const tl_format **format, tl_error *error);
tl_status tl_find_output_format(const char *path, const tl_format **format, tl_error *error);

/* Whether the extension is that of a format in the table. */
bool tl_names_format(const char *path);

/* DICOM is read by its contents. `path` is a file, a folder without TIFF files or a
 * pattern, and may end in a colon and the number of a series. */
tl_status tl_names_dicom(const char *path, bool *found, tl_error *error);
tl_status tl_open_dicom(const char *path, tl_reader **reader, tl_error *error);

/* In "file.h5:/dataset", the colon; or NULL. */
const char *tl_find_dataset_colon(const char *path);

/* The format of `path` if that is one file of a kind that can hold a whole scan, or a part of one; or NULL.
 */
const tl_format *tl_find_scan_format(const char *path);

tl_open_reader_function tl_npy_open, tl_raw_open, tl_tiff_open, tl_hdf5_open;
tl_start_writer_function tl_npy_start, tl_raw_start, tl_tiff_start, tl_hdf5_start, tl_png_start;
tl_open_reader_function tl_nifti_open, tl_nrrd_open, tl_metaimage_open, tl_zarr_open;
tl_start_writer_function tl_nifti_start, tl_nrrd_start, tl_metaimage_start, tl_csv_start, tl_zarr_start;
tl_open_reader_function tl_png_open, tl_jpeg_open, tl_bmp_open;
tl_open_reader_function tl_mrc_open, tl_zeiss_open;
tl_start_writer_function tl_mrc_start, tl_mrc_complete, tl_vgi_start, tl_dicom_start;
tl_open_scan_function tl_hdf5_open_scan, tl_zeiss_open_scan;
