#include "support/arrays.h"

#include "support/progress.h"
#include "support/text.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

double cli_array_bytes(tl_type type, const int64_t shape[3])
{
    return (double)tl_type_size(type) * (double)shape[0] * (double)shape[1] * (double)shape[2];
}

static double limit_in_file(const char *path)
{
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file) return INFINITY;
    double limit = fgets(text, sizeof text, file) ? strtod(text, NULL) : 0;
    fclose(file);
    return limit > 0 ? limit : INFINITY;
}

tl_status cli_check_memory(cli_run *run, double bytes, const char *subject)
{
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double container = fmin(limit_in_file("/sys/fs/cgroup/memory.max"),
                            limit_in_file("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
    double limit = fmin(machine, container);
    if (bytes <= limit) return TL_OK;
    return cli_fail(run, TL_ERROR_MEMORY, "%s would take %s of memory, but this machine has %s", subject,
                    cli_bytes(bytes).text, cli_bytes(limit).text);
}

void cli_keep(cli_run *run, void *block)
{
    assert(run->block_count < CLI_MOST_BLOCKS);
    run->blocks[run->block_count++] = block;
}

tl_status cli_allocate(cli_run *run, tl_type type, const int64_t shape[3], tl_array *array)
{
    enum { HUGE_PAGE = 2 << 20 };
    double bytes = cli_array_bytes(type, shape);
    void *data = NULL;
    if (bytes > 0x1p53 || posix_memalign(&data, HUGE_PAGE, (size_t)bytes) != 0)
        return cli_fail(run, TL_ERROR_MEMORY, "there is not enough memory for another %s",
                        cli_bytes(bytes).text);
    cli_keep(run, data);
    madvise(data, (size_t)bytes, MADV_HUGEPAGE); /* first touches are faster in large pages */
    *array = tl_host_array(data, type, shape[0], shape[1], shape[2]);
    return TL_OK;
}

tl_status cli_allocate_channels(cli_run *run, tl_type type, const int64_t shape[3], int32_t channels,
                                tl_array *array)
{
    TRY(cli_allocate(run, type, (int64_t[]){shape[0], shape[1], shape[2] * channels}, array));
    if (channels == 1) return TL_OK;
    array->axes = 4;
    array->shape[2] = shape[2];
    array->shape[3] = array->strides[2] = channels;
    array->strides[3] = 1;
    return TL_OK;
}

int64_t cli_batch_frames(tl_type type, const int64_t shape[3])
{
    enum { BATCH_BYTES = 64 << 20 };
    double frames = (double)shape[0];
    return (int64_t)fmin(ceil(BATCH_BYTES * frames / cli_array_bytes(type, shape)), frames);
}

tl_array cli_frames(const tl_array *array, int64_t first, int64_t count)
{
    tl_array part = *array;
    part.data = (char *)array->data + first * array->strides[0] * (int64_t)tl_type_size(array->type);
    part.shape[0] = count < array->shape[0] - first ? count : array->shape[0] - first;
    return part;
}

tl_status cli_expect_one_channel(cli_run *run, const char *path, const tl_reader *reader)
{
    int channels = cli_describe(reader).channels;
    if (channels == 1) return TL_OK;
    return cli_refuse(run, "%s has %d channels for each voxel, but %s takes only one", path, channels,
                      run->command->name);
}

tl_status cli_read(cli_run *run, tl_reader *reader, const char *stage, tl_array *array)
{
    tl_file_info info = cli_describe(reader);
    TRY(cli_allocate_channels(run, info.type, info.shape, info.channels, array));
    return cli_read_into(run, reader, stage, array);
}

tl_status cli_read_into(cli_run *run, tl_reader *reader, const char *stage, const tl_array *array)
{
    tl_file_info info = cli_describe(reader);
    cli_begin_stage(run, stage);
    int64_t batch = cli_batch_frames(info.type, info.shape);
    for (int64_t first = 0; first < info.shape[0]; first += batch) {
        tl_array frames = cli_frames(array, first, batch);
        TRY(tl_reader_read(reader, (int64_t[]){first, 0, 0}, &frames, &run->error));
        if (!cli_progress(run, (double)(first + frames.shape[0]) / (double)info.shape[0]))
            return TL_CANCELLED;
    }
    return TL_OK;
}

tl_status cli_widen_range(cli_run *run, tl_reader *reader, tl_type type, tl_value_range *range)
{
    TRY(cli_check_output(run, run->output, NULL));
    cli_begin_stage(run, "Finding the range");
    const tl_status status = tl_reader_widen_range(reader, type, range, cli_progress, run, &run->error);
    cli_end_stage(run);
    return status;
}

tl_status cli_write(cli_run *run, tl_writer *writer, const tl_array *array)
{
    cli_begin_stage(run, "Writing");
    int64_t batch = cli_batch_frames(array->type, array->shape);
    for (int64_t first = 0; first < array->shape[0]; first += batch) {
        tl_array frames = cli_frames(array, first, batch);
        TRY(tl_writer_append(writer, &frames, &run->error));
        if (!cli_progress(run, (double)(first + frames.shape[0]) / (double)array->shape[0]))
            return TL_CANCELLED;
    }
    return tl_writer_finish(writer, &run->error);
}
