/* Scan files, and scans together with their data. docs/scan-file.md has the keys. */
#ifndef TOMOLITH_DATASET_H
#define TOMOLITH_DATASET_H

#include "files.h"
#include "reconstruct.h"
#include "scan.h"

/* Reads the geometry in a scan file, or in a scanner's file or folder (docs/scanners.md). It opens the data
 * only for what the file leaves out. It refuses an axis or roll that is "auto", and applies no flips: a
 * dataset does both. `grid` may be NULL. */
TL_API tl_status tl_scan_load(const char *path, tl_scan **scan, tl_grid *grid, tl_error *error);

/* Only what a scan file states under [volume]. The rest is as in tl_grid_defaults. */
TL_API tl_status tl_grid_load(const char *path, tl_grid *grid, tl_error *error);

typedef struct tl_scan_save_options {
    size_t size;
    const tl_grid *grid;                     /* [volume]; or NULL */
    const char *projections, *flats, *darks; /* [data], relative to the file; or NULL */
    bool overwrite;
} tl_scan_save_options;

static inline tl_scan_save_options tl_scan_save_defaults(void)
{
    tl_scan_save_options options = {sizeof options, NULL, NULL, NULL, NULL, false};
    return options;
}

TL_API tl_status tl_scan_save(const char *path, const tl_scan *scan, const tl_scan_save_options *options,
                              tl_error *error);

typedef struct tl_dataset_options {
    size_t size;
    const char *scan_file;            /* the geometry, where the input is not itself a scan file; or NULL */
    double axis_column;               /* replaces the scan file's, unless TL_UNSET */
    double roll_degrees;              /* likewise */
    bool auto_axis_column, auto_roll; /* as "auto" in a scan file; a number above wins */
    bool projections_optional;        /* a scan opens without them */
    bool geometry_optional;           /* an array without a scan is no error, but gives a NULL dataset */
    /* The rest replace the scan file's keys of the same names, unless they are NULL, TL_UNSET or false. With
     * a distance, the pixel or the range, an array needs no scan file. */
    const char *flats, *darks;                 /* a file, folder or pattern */
    double flat_value, dark_value;             /* in place of those, what every pixel reads */
    double source_to_axis, source_to_detector; /* they make the beam a cone, unless the file names it */
    double pixel[2];                           /* width and height; the height may stay TL_UNSET */
    double range_degrees, central_row;
    bool flip_rows, flip_columns, allow_missing;
    tl_values values; /* unless it is TL_VALUES_AUTO */
    double air;       /* unless it is 0 */
} tl_dataset_options;

static inline tl_dataset_options tl_dataset_defaults(void)
{
    tl_dataset_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.axis_column = options.roll_degrees = options.flat_value = options.dark_value = TL_UNSET;
    options.source_to_axis = options.source_to_detector = options.pixel[0] = options.pixel[1] = TL_UNSET;
    options.range_degrees = options.central_row = TL_UNSET;
    return options;
}

/* Every pointer belongs to the dataset. */
typedef struct tl_dataset_info {
    size_t size;
    const tl_scan *scan;
    tl_grid grid;
    tl_reader *projections; /* [view][row][column], whose shape agrees with the scan; NULL only if optional */
    tl_reader *flats, *darks; /* or NULL */
    tl_values values;
    double air;              /* or 0 */
    const char *assumptions; /* for people: what no file stated, a line each; or "" */
    /* Still to be found from the projections. Meanwhile the axis is in the middle and the roll is 0. */
    bool auto_axis_column, auto_roll;
    bool flip_rows, flip_columns; /* the readers give them in the reverse of the files' order */
    const char *scan_file;        /* the file that describes the scan; or NULL if the projections do */
    const char *projections_path; /* their file, folder or pattern; or NULL */
    /* For people: each setting of a scanner's file that changes its picture but not ours, a line each; or "".
     */
    const char *unapplied;
    /* A scanner's correction for beam hardening, as in tl_corrections; or no terms. A job applies it. */
    const double *hardening;
    int64_t hardening_terms;
} tl_dataset_info;

static inline tl_dataset_info tl_dataset_info_defaults(void)
{
    tl_dataset_info info;
    memset(&info, 0, sizeof info);
    info.size = sizeof info;
    return info;
}

typedef struct tl_dataset tl_dataset;

/* `input` is a scan file, a scanner's file or folder, a Data Exchange or NeXus file, or anything that
 * tl_reader_open takes. */
TL_API tl_status tl_dataset_open(const char *input, const tl_dataset_options *options, tl_dataset **dataset,
                                 tl_error *error);
TL_API void tl_dataset_describe(const tl_dataset *dataset, tl_dataset_info *info);
/* Writes a scan file that opens as the same dataset, with "auto" for what is still to be found. */
TL_API tl_status tl_dataset_save(const char *path, const tl_dataset *dataset, bool overwrite,
                                 tl_error *error);
TL_API void tl_dataset_free(tl_dataset *dataset);

/* As tl_reconstruct, but reads the dataset's files, and of those only the detector rows that the grid needs.
 * `data` gives the values, flats, darks and air, so the options' are not used. Its scan is taken as it
 * is: call tl_dataset_find_centre first. */
TL_API tl_status tl_reconstruct_dataset(tl_context *context, const tl_dataset_info *data, const tl_grid *grid,
                                        const tl_array *volume, const tl_reconstruct_options *options,
                                        tl_report *report, tl_error *error);

#endif
