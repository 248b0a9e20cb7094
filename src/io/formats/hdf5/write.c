/* One dataset, /data, in uncompressed chunks. In the format of HDF5 1.10, chunks that are allocated early
 * need no index and lie end to end.
 *
 * HDF5 cannot recover from a write that fails as it closes a file: the file stays half open, and the process
 * may crash at exit. So it writes to a sparse file in memory, from which we copy the metadata. */
#include "geometry/affine.h"
#include "io/bricks.h"
#include "io/formats/hdf5/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PIECE_BYTES = 16 << 10 }; /* which hold an empty file */

static tl_status refuse(const tl_writer *writer, tl_error *error)
{
    return tl_output_failure(&writer->output, tl_hdf5_cause().text, error);
}

/* HDF5 opens a file by its name, so both get this. */
static tl_status write_empty_file(const tl_writer *writer, const tl_output *stand_in, tl_error *error)
{
    char image[PIECE_BYTES];
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), file = H5I_INVALID_HID;
    if (H5Pset_fapl_core(access, sizeof image, false) >= 0)
        file = H5Fcreate(writer->output.temporary, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    ssize_t bytes =
        file >= 0 && H5Fflush(file, H5F_SCOPE_LOCAL) >= 0 ? H5Fget_file_image(file, image, sizeof image) : -1;
    tl_status status =
        bytes > 0 ? tl_output_write_at(&writer->output, 0, image, bytes, error) : refuse(writer, error);
    if (status == TL_OK) status = tl_output_write_at(stand_in, 0, image, bytes, error);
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

/* Returns where its samples go, or 0. */
static int64_t add_dataset(const tl_writer *writer, const tl_bricks *bricks, hid_t file)
{
    hsize_t chunk[3] = {(hsize_t)bricks->brick[0], (hsize_t)bricks->brick[1], (hsize_t)bricks->brick[2]};
    hsize_t lengths[3] = {(hsize_t)writer->shape[0], (hsize_t)writer->shape[1], (hsize_t)writer->shape[2]};
    hid_t space = H5Screate_simple(3, lengths, NULL), creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t type = tl_hdf5_native_type(writer->type), dataset = H5I_INVALID_HID;
    /* Without times, equal volumes give equal files. */
    if (H5Pset_chunk(creation, 3, chunk) >= 0 && H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY) >= 0 &&
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER) >= 0 && H5Pset_obj_track_times(creation, false) >= 0)
        dataset = H5Dcreate2(file, "data", type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    int64_t offset = describe(writer, dataset) ? tl_hdf5_find_chunks(dataset, bricks, writer->type) : 0;
    tl_hdf5_release(dataset);
    tl_hdf5_release(type);
    tl_hdf5_release(creation);
    tl_hdf5_release(space);
    return offset;
}

static tl_status lay_out(tl_writer *writer, const tl_bricks *bricks, const tl_output *stand_in,
                         tl_error *error)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), file = H5I_INVALID_HID;
    if (H5Pset_fapl_sec2(access) >= 0 && H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110) >= 0)
        file = H5Fopen(writer->output.temporary, H5F_ACC_RDWR, access);
    void *descriptor = NULL;
    if (file >= 0 && H5Fget_vfd_handle(file, access, &descriptor) >= 0 &&
        dup3(stand_in->descriptor, *(int *)descriptor, O_CLOEXEC) >= 0)
        writer->layout = (tl_layout){add_dataset(writer, bricks, file),
                                     {bricks->brick[0], bricks->brick[1], bricks->brick[2]}};
    tl_status status = writer->layout.offset ? TL_OK : refuse(writer, error);
    if (file >= 0 && H5Fclose(file) < 0) status = refuse(writer, error);
    tl_hdf5_release(access);
    return status;
}

static tl_status copy_part(const tl_output *to, const tl_output *from, int64_t first, int64_t end,
                           tl_error *error)
{
    char piece[PIECE_BYTES];
    for (int64_t at = first; at < end; at += PIECE_BYTES) {
        const int64_t bytes = tl_min(PIECE_BYTES, end - at);
        if (pread(from->descriptor, piece, (size_t)bytes, at) != bytes)
            return tl_output_failure(to, strerror(errno), error);
        TL_TRY(tl_output_write_at(to, at, piece, bytes, error));
    }
    return TL_OK;
}

static tl_status start(tl_writer *writer, const tl_output *stand_in, tl_error *error)
{
    /* A chunk of floats fits HDF5's default cache of 1 MiB. */
    const tl_bricks bricks = tl_even_bricks(writer->shape, (int64_t[]){16, 128, 128});
    const int64_t bytes = tl_count_all_bricks(&bricks) * tl_byte_count(bricks.brick, writer->type);
    /* A limit on the length of files holds in memory too, so HDF5 must not be the one to meet it. */
    const int64_t most_metadata = PIECE_BYTES + (writer->recipe ? 2 * (int64_t)strlen(writer->recipe) : 0);
    if (ftruncate(stand_in->descriptor, bytes + most_metadata) != 0)
        return tl_output_failure(stand_in, strerror(errno), error);
    TL_TRY(write_empty_file(writer, stand_in, error));
    TL_TRY(lay_out(writer, &bricks, stand_in, error));
    const int64_t length = lseek(stand_in->descriptor, 0, SEEK_END);
    TL_TRY(tl_output_reserve(&writer->output, length, error));
    TL_TRY(copy_part(&writer->output, stand_in, 0, writer->layout.offset, error));
    TL_TRY(copy_part(&writer->output, stand_in, writer->layout.offset + bytes, length, error));
    tl_use_layout(writer);
    return TL_OK;
}

tl_status tl_hdf5_start(tl_writer *writer, tl_error *error)
{
    const tl_output stand_in = {.path = writer->output.path, .descriptor = memfd_create("hdf5", MFD_CLOEXEC)};
    if (stand_in.descriptor < 0) return tl_output_failure(&stand_in, strerror(errno), error);
    tl_status status = TL_OK;
    TL_QUIETLY(status = start(writer, &stand_in, error));
    close(stand_in.descriptor);
    return status;
}
