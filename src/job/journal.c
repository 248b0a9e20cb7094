#include "job/journal.h"

#include "core/memory.h"
#include "io/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const char MAGIC[8] = "TLJOURN\n";
enum { VERSION = 1 };

static tl_status failure(const tl_journal *journal, tl_error *error)
{
    return tl_write_failure(journal->output, strerror(errno), error);
}

static tl_status damaged(const tl_journal *journal, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the journal of %s is damaged, so the job must start again without resuming",
                   journal->output);
}

static tl_status put(const tl_journal *journal, const void *data, int64_t bytes, int64_t offset,
                     tl_error *error)
{
    for (int64_t done = 0; done < bytes;) {
        ssize_t count =
            pwrite(journal->descriptor, (const char *)data + done, (size_t)(bytes - done), offset + done);
        if (count < 0 && errno != EINTR) return failure(journal, error);
        done += tl_max(count, 0);
    }
    return TL_OK;
}

static tl_status get(const tl_journal *journal, void *data, int64_t bytes, int64_t offset, tl_error *error)
{
    for (int64_t done = 0; done < bytes;) {
        ssize_t count =
            pread(journal->descriptor, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (count == 0) return damaged(journal, error);
        if (count < 0 && errno != EINTR)
            return TL_FAIL(error, TL_ERROR_OUTPUT, "the journal of %s cannot be read (%s)", journal->output,
                           strerror(errno));
        done += tl_max(count, 0);
    }
    return TL_OK;
}

tl_status tl_journal_open(tl_journal *journal, const tl_draft *draft, const tl_grid *grid, tl_error *error)
{
    journal->output = draft->output;
    memcpy(journal->size, grid->size, sizeof journal->size);
    journal->records = tl_allocate(grid->size[2], sizeof *journal->records, error);
    char *path = journal->records ? tl_draft_path(draft, "journal", error) : NULL;
    if (!path) return TL_ERROR_MEMORY;
    journal->descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    journal->is_open = journal->descriptor >= 0;
    tl_status status = journal->is_open ? TL_OK : failure(journal, error);
    free(path);
    return status;
}

void tl_journal_close(tl_journal *journal)
{
    if (journal->is_open) close(journal->descriptor);
    journal->is_open = false;
}

void tl_journal_free(tl_journal *journal)
{
    tl_journal_close(journal);
    free(journal->recipe);
    free(journal->records);
    *journal = (tl_journal){0};
}

static int64_t record_offset(const tl_journal *journal, int64_t slice)
{
    return (int64_t)sizeof journal->header + journal->header.recipe_bytes +
           slice * (int64_t)sizeof *journal->records;
}

tl_status tl_journal_load(tl_journal *journal, bool *found, tl_error *error)
{
    const tl_journal_header *header = &journal->header;
    const tl_status status = get(journal, &journal->header, sizeof *header, 0, error);
    if (status == TL_ERROR_OUTPUT) return status; /* starting afresh would lose the finished slabs */
    *found = status == TL_OK && memcmp(header->magic, MAGIC, sizeof MAGIC) == 0;
    if (!*found || header->version == VERSION) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the journal of %s has the format %" PRId64
                   ", but this version of tomolith resumes only %d",
                   journal->output, header->version, VERSION);
}

/* The report adds up each of the two counts. */
static bool has_sound_counts(const tl_journal *journal)
{
    int64_t total = 0;
    for (const tl_slice_record *at = journal->records; at < journal->records + journal->size[2]; at++)
        if (at->repaired_pixels < 0 || at->outliers < 0 ||
            __builtin_add_overflow(total, at->repaired_pixels, &total) ||
            __builtin_add_overflow(total, at->outliers, &total))
            return false;
    return true;
}

tl_status tl_journal_load_records(tl_journal *journal, tl_error *error)
{
    const tl_journal_header *header = &journal->header;
    if (header->recipe_bytes < 0 || header->recipe_bytes > TL_MAX_RECIPE_BYTES || header->cut.slices < 1 ||
        header->cut.slices > journal->size[2] || header->cut.batch < 1 || header->cut.batch > TL_MAX_BATCH ||
        !isfinite(header->window[0]) || !isfinite(header->window[1]))
        return damaged(journal, error);
    if (header->recipe_bytes > 0 && !journal->recipe) {
        journal->recipe = tl_allocate(header->recipe_bytes + 1, 1, error);
        if (!journal->recipe) return TL_ERROR_MEMORY;
        TL_TRY(get(journal, journal->recipe, header->recipe_bytes, sizeof *header, error));
    }
    TL_TRY(get(journal, journal->records, journal->size[2] * (int64_t)sizeof *journal->records,
               record_offset(journal, 0), error));
    return has_sound_counts(journal) ? TL_OK : damaged(journal, error);
}

tl_status tl_journal_begin(tl_journal *journal, const char *recipe, tl_error *error)
{
    journal->header.recipe_bytes = recipe ? (int64_t)strlen(recipe) : 0;
    TL_TRY(put(journal, recipe, journal->header.recipe_bytes, sizeof journal->header, error));
    return tl_journal_save_records(journal, 0, journal->size[2], error);
}

tl_status tl_journal_save_header(tl_journal *journal, tl_error *error)
{
    memcpy(journal->header.magic, MAGIC, sizeof MAGIC);
    journal->header.version = VERSION;
    return put(journal, &journal->header, sizeof journal->header, 0, error);
}

tl_status tl_journal_save_records(tl_journal *journal, int64_t first, int64_t count, tl_error *error)
{
    return put(journal, journal->records + first, count * (int64_t)sizeof *journal->records,
               record_offset(journal, first), error);
}

tl_status tl_journal_sync(tl_journal *journal, tl_error *error)
{
    return fdatasync(journal->descriptor) == 0 || errno == EINVAL ? TL_OK : failure(journal, error);
}

/* The planes are [z][y], [z][x] and [y][x], one after the other. This is where one begins, in floats. */
static int64_t plane_start(const int64_t size[3], int normal)
{
    return (normal > 0) * size[2] * size[1] + (normal > 1) * size[2] * size[0] +
           (normal > 2) * size[1] * size[0];
}

static tl_status put_floats(tl_journal *journal, const tl_array *values, int64_t start, tl_error *error)
{
    int64_t count = tl_element_count(values->shape);
    tl_array packed =
        tl_contiguous_array(tl_allocate(count, sizeof(float), error), TL_FLOAT32, TL_HOST, values->shape);
    if (!packed.data) return TL_ERROR_MEMORY;
    tl_array_copy(NULL, &packed, values);
    tl_status status = put(journal, packed.data, count * (int64_t)sizeof(float),
                           record_offset(journal, journal->size[2]) + start * (int64_t)sizeof(float), error);
    free(packed.data);
    return status;
}

tl_status tl_journal_save_planes(tl_journal *journal, int64_t first, const tl_array *slices, tl_error *error)
{
    const int64_t *size = journal->size, middle = size[2] / 2 - first;
    for (int normal = 0; normal < 2; normal++) {
        tl_array part = tl_array_slice(slices, 2 - normal, size[normal] / 2, 1);
        TL_TRY(put_floats(journal, &part, plane_start(size, normal) + first * size[!normal], error));
    }
    if (middle < 0 || middle >= slices->shape[0]) return TL_OK;
    tl_array slice = tl_array_slice(slices, 0, middle, 1);
    return put_floats(journal, &slice, plane_start(size, 2), error);
}

tl_status tl_journal_load_planes(tl_journal *journal, tl_array planes[3], tl_error *error)
{
    const int64_t *size = journal->size;
    float *values = planes[0].data = tl_allocate(plane_start(size, 3), sizeof *values, error);
    if (!values) return TL_ERROR_MEMORY;
    for (int normal = 0; normal < 3; normal++) {
        int64_t shape[] = {size[2], size[1], size[0]};
        shape[2 - normal] = 1;
        planes[normal] = tl_contiguous_array(values + plane_start(size, normal), TL_FLOAT32, TL_HOST, shape);
        planes[normal].shape[2 - normal] = size[normal];
        planes[normal].strides[2 - normal] = 0;
    }
    return get(journal, values, plane_start(size, 3) * (int64_t)sizeof *values,
               record_offset(journal, size[2]), error);
}
