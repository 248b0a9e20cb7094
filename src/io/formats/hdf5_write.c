/* One contiguous dataset, /data.
 *
 * HDF5 cannot recover from a write that fails as it closes a file: the file stays half open, and the process
 * may crash at exit. So it is given only room that is already claimed, and the samples go in without it. */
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

static bool write_triple(hid_t dataset, const char *name, const double values[3])
{
    hid_t space = H5Screate_simple(1, (hsize_t[]){3}, NULL);
    hid_t attribute = H5Acreate2(dataset, name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, H5T_NATIVE_DOUBLE, values) >= 0;
    tl_hdf5_release(attribute);
    tl_hdf5_release(space);
    return written;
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
    bool described =
        !writer->has_grid || (write_triple(dataset, TL_HDF5_VOXEL_ATTRIBUTE, writer->grid.voxel) &&
                              write_triple(dataset, TL_HDF5_CENTRE_ATTRIBUTE, writer->grid.centre));
    haddr_t offset = described ? H5Dget_offset(dataset) : HADDR_UNDEF;
    tl_hdf5_release(dataset);
    tl_hdf5_release(type);
    tl_hdf5_release(creation);
    tl_hdf5_release(space);
    return offset;
}

static tl_status start(tl_writer *writer, tl_error *error)
{
    TL_TRY(write_empty_file(writer, error));
    int fault = posix_fallocate(writer->output.descriptor, 0,
                                METADATA_BYTES + tl_byte_count(writer->shape, writer->type));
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
