/* Many files as one array. Each thread has only one of them open at a time. */
#include "io/reader.h"

#include "core/memory.h"
#include "io/format.h"
#include "io/path.h"
#include "io/tasks.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct series {
    tl_reader reader;
    tl_reader_options options;
    tl_listing files;
    tl_places places; /* of the files, and once their headers are read, of the frames */
    int64_t *starts;  /* each file's first frame, and then the total */
    tl_reader *member;
    int64_t member_index;
    bool is_thread_safe; /* the library behind every file is */
} series;

static tl_status open_member(series *self, int64_t index, tl_error *error)
{
    if (self->member && self->member_index == index) return TL_OK;
    tl_reader_free(self->member);
    self->member_index = index;
    return tl_open_array(self->files.paths[index], &self->options, (tl_numbering){0}, &self->member, error);
}

static int64_t file_of_frame(const series *self, int64_t frame)
{
    int64_t low = 0, high = self->files.count;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        if (self->starts[middle] <= frame)
            low = middle;
        else
            high = middle;
    }
    return low;
}

typedef struct job {
    series *self;
    const int64_t *start;
    const tl_array *into;
    int64_t first_file;
    bool threaded;
} job;

static tl_status read_file(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *work = argument;
    series *self = work->self;
    const int64_t file = work->first_file + index, *start = work->start;
    const int64_t first = tl_max(start[0], self->starts[file]);
    const int64_t end = tl_min(start[0] + work->into->shape[0], self->starts[file + 1]);
    const int64_t corner[3] = {first - self->starts[file], start[1], start[2]};
    const tl_array part = tl_array_slice(work->into, 0, first - start[0], end - first);
    if (!work->threaded) {
        TL_TRY(open_member(self, file, error));
        tl_reader_set_threads(self->member, self->reader.threads);
        return tl_reader_read(self->member, corner, &part, error);
    }
    tl_reader *member = NULL;
    TL_TRY(tl_open_array(self->files.paths[file], &self->options, (tl_numbering){0}, &member, error));
    tl_reader_set_threads(member, 1);
    tl_status status = tl_reader_read(member, corner, &part, error);
    tl_reader_free(member);
    return status;
}

static tl_status read_series(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    series *self = (series *)reader;
    const int64_t first = file_of_frame(self, start[0]);
    const int64_t files = file_of_frame(self, start[0] + into->shape[0] - 1) + 1 - first;
    /* A few long files are better read one by one, each on all the threads. */
    const bool is_long = into->shape[0] > files && files < tl_pool_size(tl_reader_pool(reader));
    job work = {self, start, into, first, self->is_thread_safe && files > 1 && !is_long};
    return tl_run_tasks(work.threaded ? tl_reader_pool(reader) : NULL, files, read_file, &work, error);
}

static void close_series(tl_reader *reader)
{
    series *self = (series *)reader;
    tl_reader_free(self->member);
    tl_listing_free(&self->files);
    free(self->places.of);
    free(self->starts);
}

/* Every header is read now, so that a bad file shows before the work starts. */
static tl_status read_headers(series *self, tl_error *error)
{
    TL_TRY(open_member(self, 0, error));
    tl_file_info first = self->member->info;
    memcpy(self->reader.piece, self->member->piece, sizeof self->reader.piece);
    self->reader.info.values = (tl_value_scale){first.values.slope, first.values.offset, NULL};
    TL_TRY(tl_reader_set_texts(&self->reader, first.recipe, first.values.unit, error));
    self->is_thread_safe = true;
    for (int64_t file = 0; file < self->files.count; file++) {
        self->is_thread_safe &= tl_has_extension(self->files.paths[file], TL_TIFF_EXTENSIONS
                                                 " npy png bmp " TL_JPEG_EXTENSIONS " " TL_RAW_EXTENSIONS);
        TL_TRY(open_member(self, file, error));
        TL_TRY(tl_list_reader_inputs(&self->reader.inputs, self->member, error));
        const tl_file_info *info = &self->member->info;
        if (info->type != first.type || info->shape[1] != first.shape[1] || info->shape[2] != first.shape[2])
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s has %" PRId64 " rows of %" PRId64 " %s, but %s has %" PRId64
                           " rows of %" PRId64 " %s",
                           self->files.paths[file], info->shape[1], info->shape[2], tl_type_name(info->type),
                           self->files.paths[0], first.shape[1], first.shape[2], tl_type_name(first.type));
        if (self->options.stored_values &&
            (info->values.slope != first.values.slope || info->values.offset != first.values.offset))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s and %s have different value scales, so only their real values can be read",
                           self->files.paths[0], self->files.paths[file]);
        self->starts[file + 1] = self->starts[file] + info->shape[0];
    }
    int64_t shape[3] = {self->starts[self->files.count], first.shape[1], first.shape[2]};
    TL_TRY(tl_blame(error, tl_reader_set_array(&self->reader, first.format, first.type, shape, error),
                    self->reader.name));
    self->reader.info.stored_type = first.stored_type;
    return first.has_grid ? tl_reader_set_placement(&self->reader, &first.placement, error) : TL_OK;
}

/* A missing file had as many frames as the others. Only the last may have fewer. */
static tl_status place_frames(series *self, tl_error *error)
{
    tl_places *places = &self->places;
    const int64_t files = self->files.count, frames = self->starts[files], each = self->starts[1];
    if (frames != files) places->first_number = -1;
    if (!places->of) places->count = frames;
    if (!places->of || frames == files) return TL_OK;
    for (int64_t file = 1; file < files; file++) {
        const int64_t held = self->starts[file + 1] - self->starts[file];
        if (held > each || (held < each && file < files - 1)) places->are_unknown = true;
    }
    int64_t *of_files = places->of;
    places->of = places->are_unknown ? NULL : tl_allocate(frames, sizeof *places->of, error);
    for (int64_t frame = 0; places->of && frame < frames; frame++)
        places->of[frame] = of_files[frame / each] * each + frame % each;
    free(of_files);
    places->count = places->of ? places->of[frames - 1] + 1 : frames;
    return places->of || places->are_unknown ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status order_files(series *self, tl_numbering numbering, tl_error *error)
{
    const char *path = self->reader.name;
    const bool allow_missing = self->options.allow_missing;
    const tl_status status = tl_order_series(path, allow_missing, &self->files, &self->places, error);
    const int64_t count = self->files.count;
    if (status != TL_ERROR_INPUT) return status;
    tl_listing_leave_out(&self->files, numbering.flats);
    tl_listing_leave_out(&self->files, numbering.darks);
    if (self->files.count == count || self->files.count == 0) return status;
    return tl_order_series(path, allow_missing, &self->files, &self->places, error);
}

static const tl_reader_kind SERIES = {.read = read_series, .close = close_series, .delegates = true};

tl_status tl_open_series(const char *path, const tl_reader_options *options, tl_numbering numbering,
                         tl_reader **reader, tl_error *error)
{
    *reader = tl_reader_new(&SERIES, sizeof(series), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    series *self = (series *)*reader;
    self->options = *options;
    self->options.allow_missing |= numbering.is_free;
    TL_TRY(tl_list_files(path, 0, &self->files, error));
    const tl_status ordered = order_files(self, numbering, error);
    if (!numbering.is_free || ordered != TL_ERROR_INPUT) TL_TRY(ordered);
    self->starts = tl_allocate(self->files.count + 1, sizeof *self->starts, error);
    if (!self->starts) return TL_ERROR_MEMORY;
    TL_TRY(read_headers(self, error));
    return place_frames(self, error);
}

const tl_places *tl_series_places(const tl_reader *reader)
{
    return reader->kind == &SERIES ? &((const series *)reader)->places : NULL;
}
