/* One contiguous dataset, /data.
 *
 * HDF5 cannot recover from a write that fails as it closes a file: the file stays half open, and the process
 * may crash at exit. So it is given only room that is already claimed, and the samples go in without it. */
#include "geometry/affine.h"
#include "io/formats/hdf5_file.h"

#include <fcntl.h>

enum { METADATA_BYTES = 16 << 10 }; /* an upper bound */

static tl_status refuse(const tl_writer *writer, tl_error *error)
{
    return tl_output_failure(&writer->output, tl_hdf5_cause().text, error);
}

/* Creating a file on disk would give up the claimed room, so the empty file is made in memory. */
static tl_status write_empty_file(tl_writer *writer, tl_error *error)
{
    char image[METADATA_BYTES];
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), file = H5I_INVALID_HID;
    if (H5Pset_fapl_core(access, sizeof image, false) >= 0)
        file = H5Fcreate(writer->output.temporary, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    ssize_t bytes =
        file >= 0 && H5Fflush(file, H5F_SCOPE_LOCAL) >= 0 ? H5Fget_file_image(file, image, sizeof image) : -1;
    tl_status status =
        bytes > 0 ? tl_output_write(&writer->output, image, bytes, error) : refuse(writer, error);
    tl_hdf5_release(file);
    tl_hdf5_release(access);
    return status;
}

/* `shape` has `axes` lengths, and there may be none. */
static bool write_attribute(hid_t dataset, const char *name, hid_t type, int axes, const hsize_t *shape,
                            const void *values)
{
    hid_t space = H5Screate_simple(axes, shape, NULL);
    hid_t attribute = H5Acreate2(dataset, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, type, values) >= 0;
    tl_hdf5_release(attribute);
    tl_hdf5_release(space);
    return written;
}

static bool write_text(hid_t dataset, const char *name, const char *text)
{
    if (!text) return true;
    hid_t type = H5Tcopy(H5T_C_S1);
    bool written = H5Tset_size(type, H5T_VARIABLE) >= 0 && H5Tset_cset(type, H5T_CSET_UTF8) >= 0 &&
                   write_attribute(dataset, name, type, 0, NULL, &text);
    tl_hdf5_release(type);
    return written;
}

static bool describe(const tl_writer *writer, hid_t dataset)
{
    const hsize_t shape[2] = {3, 4};
    const hid_t real = H5T_NATIVE_DOUBLE;
    bool good = !writer->has_grid ||
                (write_attribute(dataset, TL_HDF5_VOXEL_ATTRIBUTE, real, 1, shape, writer->grid.voxel) &&
                 write_attribute(dataset, TL_HDF5_CENTRE_ATTRIBUTE, real, 1, shape, writer->grid.centre));
    if (good && !tl_affine_is_upright(&writer->placement))
        good = write_attribute(dataset, TL_HDF5_PLACEMENT_ATTRIBUTE, real, 2, shape, writer->placement.rows);
    if (good && tl_writer_is_scaled(writer))
        good = write_attribute(dataset, TL_HDF5_SLOPE_ATTRIBUTE, real, 0, NULL, &writer->slope) &&
               write_attribute(dataset, TL_HDF5_OFFSET_ATTRIBUTE, real, 0, NULL, &writer->offset);
    return good && write_text(dataset, TL_HDF5_UNIT_ATTRIBUTE, writer->unit) &&
           write_text(dataset, TL_HDF5_RECIPE_ATTRIBUTE, writer->recipe);
}

/* Returns where its samples go, or HADDR_UNDEF. */
static haddr_t add_dataset(const tl_writer *writer, hid_t file)
{
    hsize_t lengths[3] = {(hsize_t)writer->shape[0], (hsize_t)writer->shape[1], (hsize_t)writer->shape[2]};
    hid_t space = H5Screate_simple(3, lengths, NULL), creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t type = tl_hdf5_native_type(writer->type), dataset = H5I_INVALID_HID;
    /* Without times, equal volumes give equal files. */
    if (H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY) >= 0 &&
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER) >= 0 && H5Pset_obj_track_times(creation, false) >= 0)
        dataset = H5Dcreate2(file, "data", type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    haddr_t offset = describe(writer, dataset) ? H5Dget_offset(dataset) : HADDR_UNDEF;
    tl_hdf5_release(dataset);
    tl_hdf5_release(type);
    tl_hdf5_release(creation);
    tl_hdf5_release(space);
    return offset;
}

static tl_status start(tl_writer *writer, tl_error *error)
{
    TL_TRY(write_empty_file(writer, error));
    /* HDF5 may double a heap to fit a text. */
    const int64_t text_bytes = writer->recipe ? 2 * (int64_t)strlen(writer->recipe) : 0;
    int fault = posix_fallocate(writer->output.descriptor, 0,
                                METADATA_BYTES + text_bytes + tl_byte_count(writer->shape, writer->type));
    if (fault) return tl_output_failure(&writer->output, strerror(fault), error);
    hid_t file = H5Fopen(writer->output.temporary, H5F_ACC_RDWR, H5P_DEFAULT);
    if (file < 0) return refuse(writer, error);
    haddr_t offset = add_dataset(writer, file);
    if (H5Fclose(file) < 0 || offset == HADDR_UNDEF) return refuse(writer, error);
    return tl_start_block(writer, (int64_t)offset, error);
}

tl_status tl_hdf5_start(tl_writer *writer, tl_error *error)
{
    tl_status status = TL_OK;
    TL_QUIETLY(status = start(writer, error));
    return status;
}
