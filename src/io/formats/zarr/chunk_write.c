/* Writing uncompressed chunks, and the coarser levels of a pyramid. */
#include "core/memory.h"
#include "io/formats/zarr/array.h"
#include "io/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes the two folders above a chunk's file if they are missing. */
static int open_chunk(char *path)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
    int descriptor = open(path, flags, 0666);
    if (descriptor >= 0 || errno != ENOENT) return descriptor;
    char *inner = strrchr(path, '/');
    *inner = 0;
    char *outer = strrchr(path, '/');
    *outer = 0;
    bool made = mkdir(path, 0777) == 0 || errno == EEXIST;
    *outer = '/';
    made = made && (mkdir(path, 0777) == 0 || errno == EEXIST);
    *inner = '/';
    return made ? open(path, flags, 0666) : -1;
}

/* Other processes may be writing other frames of the same chunk. */
static tl_status store(const tl_zarr_array *array, char *path, int64_t first, const tl_array *packed,
                       tl_error *error)
{
    const int64_t bytes = tl_byte_count(array->chunks.brick, array->type);
    const int64_t frame_bytes = bytes / array->chunks.brick[0];
    tl_output file = {.path = (char *)array->name, .descriptor = open_chunk(path), .is_open = true};
    if (file.descriptor < 0) return tl_output_failure(&file, strerror(errno), error);
    tl_status status = ftruncate(file.descriptor, bytes) == 0
                           ? tl_output_write_at(&file, first * frame_bytes, packed->data,
                                                packed->shape[0] * frame_bytes, error)
                           : tl_output_failure(&file, strerror(errno), error);
    if (status == TL_OK) return tl_output_close(&file, error);
    tl_output_close(&file, NULL);
    return status;
}

typedef struct writing {
    const tl_zarr_array *array;
    const int64_t *start;
    const tl_array *frames;
} writing;

static tl_status write_part(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const writing *self = argument;
    const tl_brick_part piece = tl_brick_part_at(&self->array->chunks, self->start, self->frames, index);
    tl_array packed;
    TL_TRY(tl_pack_brick(&self->array->chunks, &piece, &packed, error));
    char *path = tl_zarr_chunk_path(self->array, piece.position, error);
    tl_status status = path ? store(self->array, path, piece.start[0], &packed, error) : TL_ERROR_MEMORY;
    free(path);
    free(packed.data);
    return status;
}

tl_status tl_zarr_write(tl_pool *pool, const tl_zarr_array *array, const int64_t start[3],
                        const tl_array *frames, tl_error *error)
{
    return tl_run_tasks(pool, tl_count_bricks(&array->chunks, start, frames), write_part,
                        &(writing){array, start, frames}, error);
}

/* Where a length is odd, the last voxel counts twice. `fine` has one or two frames. */
static inline void average_as(const tl_array *fine, tl_type type, const tl_array *means)
{
    double *mean = means->data;
    for (int64_t row = 0; row < means->shape[1]; row++) {
        int64_t lines[4];
        for (int i = 0; i < 4; i++)
            lines[i] = tl_array_offset(fine, tl_min(i / 2, fine->shape[0] - 1),
                                       tl_min(2 * row + i % 2, fine->shape[1] - 1), 0);
        for (int64_t column = 0; column < means->shape[2]; column++) {
            const int64_t left = 2 * column, right = tl_min(left + 1, fine->shape[2] - 1);
            double sum = 0;
            for (int i = 0; i < 4; i++)
                sum += tl_element(fine->data, type, lines[i] + left) +
                       tl_element(fine->data, type, lines[i] + right);
            *mean++ = sum / 8;
        }
    }
}

typedef struct halving {
    const tl_zarr_array *fine, *coarse;
    bool labels;
} halving;

/* A few frames of one chunk. `room` holds 8 voxels of the array's type and a double for each of theirs. */
static tl_status halve_frames(const halving *self, const int64_t start[3], const tl_array *into, char *room,
                              tl_error *error)
{
    int64_t corner[3], shape[3];
    for (int axis = 0; axis < 3; axis++) {
        corner[axis] = 2 * start[axis];
        shape[axis] = tl_min(2 * into->shape[axis], self->fine->chunks.shape[axis] - corner[axis]);
    }
    const tl_array means = tl_host_array(room, TL_FLOAT64, 1, into->shape[1], into->shape[2]);
    const tl_array fine =
        tl_contiguous_array(room + tl_byte_count(means.shape, means.type), into->type, TL_HOST, shape);
    TL_TRY(tl_zarr_read(NULL, self->fine, corner, &fine, error));
    for (int64_t frame = 0; frame < into->shape[0]; frame++) {
        const tl_array pair = tl_array_slice(&fine, 0, 2 * frame, tl_min(2, shape[0] - 2 * frame));
        const tl_array one = tl_array_slice(into, 0, frame, 1);
        if (self->labels) {
            const tl_array firsts = tl_thinned(&pair, (int64_t[]){2, 2, 2});
            tl_array_copy(NULL, &one, &firsts);
            continue;
        }
        if (pair.type == TL_FLOAT32)
            average_as(&pair, TL_FLOAT32, &means);
        else
            average_as(&pair, pair.type, &means);
        tl_array_copy(NULL, &one, &means);
    }
    return tl_zarr_write(NULL, self->coarse, start, into, error);
}

static tl_status halve_chunk(void *argument, int64_t index, int worker, tl_error *error)
{
    enum { FRAMES = 2 };
    (void)worker;
    const halving *self = argument;
    const tl_bricks *chunks = &self->coarse->chunks;
    int64_t start[3], shape[3];
    for (int axis = 2; axis >= 0; axis--) {
        const int64_t count = tl_ceil_div(chunks->shape[axis], chunks->brick[axis]);
        start[axis] = index % count * chunks->brick[axis];
        shape[axis] = tl_min(chunks->brick[axis], chunks->shape[axis] - start[axis]);
        index /= count;
    }
    tl_array into = tl_host_array(NULL, self->coarse->type, FRAMES, shape[1], shape[2]);
    const int64_t bytes = tl_byte_count(into.shape, into.type);
    char *room = tl_allocate_aligned(8 * bytes + tl_byte_count(into.shape, TL_FLOAT64), 1, error);
    into.data = room ? tl_allocate_aligned(bytes, 1, error) : NULL;
    tl_status status = into.data ? TL_OK : TL_ERROR_MEMORY;
    for (const int64_t end = start[0] + shape[0]; start[0] < end && status == TL_OK; start[0] += FRAMES) {
        into.shape[0] = tl_min(FRAMES, end - start[0]);
        status = halve_frames(self, start, &into, room, error);
    }
    free(into.data);
    free(room);
    return status;
}

tl_status tl_zarr_halve(tl_pool *pool, const tl_zarr_array *fine, const tl_zarr_array *coarse, bool labels,
                        tl_error *error)
{
    return tl_run_tasks(pool, tl_count_all_bricks(&coarse->chunks), halve_chunk,
                        &(halving){fine, coarse, labels}, error);
}
