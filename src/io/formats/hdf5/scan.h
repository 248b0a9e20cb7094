/* What the readers of Data Exchange, NeXus and plain datasets share. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5/fields.h"
#include "io/formats/hdf5/storage.h"

/* A file whose scan is being read. */
typedef struct tl_hdf5_scan {
    tl_hdf5_file file;
    const char *path; /* which names the readers */
    tl_stored_scan *stored;
    bool is_array; /* only the projections are wanted, as they are stored */
    tl_error *error;
} tl_hdf5_scan;

/* The reader keeps the file open for itself. */
tl_status tl_hdf5_open_dataset(tl_hdf5_scan *scan, const char *name, const char *format, tl_reader **reader);

/* Leaves the scan without angles if there is no such link. If they cannot be read, the scan says why. */
tl_status tl_hdf5_load_angles(tl_hdf5_scan *scan, const char *name);

/* Whether the scan has angles, and they differ. */
bool tl_hdf5_turns(const tl_stored_scan *stored);

/* `frames` describes just the frames that the reader gives, which these change. The first tells the scan
 * which projections were never written. The second leaves such flats or darks out, and frees `*reader` if
 * nothing is left. `is_blank` then tells whether what it keeps is all zeros, which only darks can be. */
tl_status tl_hdf5_note_unwritten(tl_hdf5_scan *scan, tl_hdf5_frames *frames);
tl_status tl_hdf5_keep_written(tl_hdf5_scan *scan, tl_reader **reader, tl_hdf5_frames *frames,
                               bool *is_blank);

/* The names of groups end in a slash. */
tl_status tl_hdf5_open_exchange(tl_hdf5_scan *scan, const char *group);

/* If no scan is below `root`, it leaves no projections and `is_scan` false. */
tl_status tl_hdf5_open_nexus(tl_hdf5_scan *scan, const char *root);

/* Tells the scan how the detector around the dataset `data` is flipped or turned, or why that is not known.
 */
tl_status tl_hdf5_orient_detector(tl_hdf5_scan *scan, const char *data);

/* The rotation with one of these two lengths in the chain of the group `sample`; or an empty name. */
tl_hdf5_name tl_hdf5_find_rotation(tl_hdf5_file *file, const char *sample, int64_t frames, int64_t views);

/* Negates the scan's angles if the rotation `name` is about an axis that points down. */
void tl_hdf5_apply_sense(tl_hdf5_scan *scan, const char *data, const char *name);
