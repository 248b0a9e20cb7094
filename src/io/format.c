#include "io/format.h"

#include "io/listing.h"
#include "io/path.h"

#include <stdio.h>
#include <stdlib.h>

#define HDF5_EXTENSIONS "h5 hdf5 hdf nxs nx"

static const tl_format FORMATS[] = {
    {.name = "NumPy",
     .extensions = "npy",
     .open_reader = tl_npy_open,
     .start_writer = tl_npy_start,
     .is_bare = true,
     .writes_channels = true},
    {.name = "CSV",
     .extensions = "csv",
     .start_writer = tl_csv_start,
     .is_bare = true,
     .writes_channels = true},
    {.name = "raw",
     .extensions = TL_RAW_EXTENSIONS,
     .open_reader = tl_raw_open,
     .start_writer = tl_raw_start,
     .is_bare = true,
     .writes_channels = true},
    {
        .name = "TIFF",
        .extensions = TL_TIFF_EXTENSIONS,
#ifdef TL_HAVE_TIFF
        .open_reader = tl_tiff_open,
        .start_writer = tl_tiff_start,
        .writes_series = true,
#endif
    },
    {
        .name = "HDF5",
        .extensions = HDF5_EXTENSIONS,
#ifdef TL_HAVE_HDF5
        .open_reader = tl_hdf5_open,
        .start_writer = tl_hdf5_start,
        .open_scan = tl_hdf5_open_scan,
#endif
    },
    {
        .name = "Zarr",
        .extensions = "zarr",
#ifdef TL_HAVE_ZARR
        .open_reader = tl_zarr_open,
        .start_writer = tl_zarr_start,
        .is_folder = true,
#endif
    },
    {
        .name = "NIfTI",
        .extensions = "nii",
#ifdef TL_HAVE_NIFTI
        .open_reader = tl_nifti_open,
        .start_writer = tl_nifti_start,
        .writes_time = true,
        .writes_channels = true,
        .compresses = true,
#endif
    },
    {
        .name = "NRRD",
        .extensions = "nrrd nhdr",
#ifdef TL_HAVE_NRRD
        .open_reader = tl_nrrd_open,
        .start_writer = tl_nrrd_start,
        .writes_channels = true,
        .compresses = true,
#endif
    },
    {
        .name = "MetaImage",
        .extensions = "mha mhd",
#ifdef TL_HAVE_METAIMAGE
        .open_reader = tl_metaimage_open,
        .start_writer = tl_metaimage_start,
        .writes_channels = true,
        .compresses = true,
#endif
    },
    {
        .name = "PNG",
        .extensions = "png",
#ifdef TL_HAVE_PNG
        .open_reader = tl_png_open,
        .start_writer = tl_png_start,
        .is_bare = true,
        .writes_series = true,
#endif
    },
    {
        .name = "JPEG",
        .extensions = TL_JPEG_EXTENSIONS,
#ifdef TL_HAVE_LIBJPEG
        .open_reader = tl_jpeg_open,
#endif
    },
    {.name = "BMP", .extensions = "bmp", .open_reader = tl_bmp_open},
    {.name = "MRC",
     .extensions = TL_TILT_SERIES_EXTENSIONS " rec",
     .open_reader = tl_mrc_open,
     .start_writer = tl_mrc_start,
     .complete_file = tl_mrc_complete,
     .is_bare = true,
     .is_upright = true},
    {.name = "VGStudio",
     .extensions = "vgi",
     .start_writer = tl_vgi_start,
     .is_bare = true,
     .is_upright = true},
    {.name = "Zeiss",
     .extensions = "txrm txm xrm",
     .open_reader = tl_zeiss_open,
     .open_scan = tl_zeiss_open_scan},
    {.name = "DICOM",
     .extensions = TL_DICOM_EXTENSIONS,
     .start_writer = tl_dicom_start,
     .writes_series = true,
     .needs_identity = true},
};

const char *tl_find_dataset_colon(const char *path)
{
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
        int length = (int)strcspn(dot + 1, ":.");
        char extension[8];
        snprintf(extension, sizeof extension, "%.*s", length, dot + 1);
        if (dot[1 + length] == ':' && tl_word_is_among(extension, HDF5_EXTENSIONS)) return dot + 1 + length;
    }
    return NULL;
}

static const tl_format *format_named(const char *name)
{
    const size_t length = strlen(name), tail = strlen(".nii.gz");
    if (length >= tail && tl_same_word(name + length - tail, ".nii.gz")) name = ".nii";
    for (size_t i = 0; i < TL_COUNT_OF(FORMATS); i++)
        if (tl_has_extension(name, FORMATS[i].extensions)) return &FORMATS[i];
    return NULL;
}

bool tl_names_format(const char *path) { return format_named(path) != NULL; }

/* `name` is the part of `path` whose extension counts. */
static tl_status find(const char *path, const char *name, const tl_format **format, tl_error *error)
{
    *format = format_named(name);
    if (!*format)
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s: the extension names no format for arrays, such as .npy, .tif, .h5, .zarr, .nii.gz, "
            ".nrrd, .mha or .raw",
            path);
    if ((*format)->start_writer || (*format)->open_reader) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s: this build of tomolith was made without %s support", path,
                   (*format)->name);
}

tl_status tl_find_output_format(const char *path, const tl_format **format, tl_error *error)
{
    TL_TRY(find(path, path, format, error));
    if ((*format)->start_writer) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s: %s files are read but not written, so use .png or .tif", path,
                   (*format)->name);
}

tl_status tl_find_input_format(const char *path, const tl_format **format, tl_error *error)
{
    if (tl_find_dataset_colon(path)) return find(path, ".h5", format, error);
    if (tl_is_zarr_folder(path)) return find(path, ".zarr", format, error);
    if (!tl_path_exists(path))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: there is no such file or folder", path);
    TL_TRY(find(path, path, format, error));
    if ((*format)->open_reader) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s: %s files are written but not read, so use .npy, .tif, .h5 or .raw", path,
                   (*format)->name);
}

const tl_format *tl_find_scan_format(const char *path)
{
    const tl_format *format = NULL;
    if (tl_names_series(path) ||
        find(path, tl_find_dataset_colon(path) ? ".h5" : path, &format, NULL) != TL_OK)
        return NULL;
    return format->open_scan ? format : NULL;
}

void tl_stored_scan_free(tl_stored_scan *scan)
{
    tl_reader_free(scan->projections);
    tl_reader_free(scan->flats);
    tl_reader_free(scan->darks);
    free(scan->places.of);
    free(scan->degrees);
    free(scan->written);
    tl_clear_inputs(&scan->inputs);
    *scan = (tl_stored_scan){0};
}
