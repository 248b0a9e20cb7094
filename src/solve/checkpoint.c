#include "solve/checkpoint.h"

#include "io/reader.h"
#include "io/writer.h"
#include "solve/transfer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { VERSION = 1, FIELDS = 4 };

static const struct {
    const char *label;
    int base;
} LAYOUT[FIELDS] = {
    {"tomolith checkpoint ", 10}, {", iterations ", 10}, {", inputs ", 16}, {", options ", 16}};

static tl_status append_slices(tl_writer *writer, tl_context *context, const tl_array *volume,
                               tl_buffer *buffer, tl_error *error)
{
    for (int64_t z = 0; z < volume->shape[0]; z++) {
        tl_array slice;
        TL_TRY(tl_frame_on_host(context, volume, z, buffer, &slice, error));
        TL_TRY(tl_writer_append(writer, &slice, error));
    }
    TL_TRY(tl_writer_sync(writer, error)); /* or a lost machine might leave neither this nor the last one */
    return tl_writer_finish(writer, error);
}

tl_status tl_save_checkpoint(const char *path, const tl_checkpoint *state, tl_context *context,
                             const tl_grid *grid, const tl_array *volume, tl_error *error)
{
    char recipe[128];
    snprintf(recipe, sizeof recipe, "%s%d%s%" PRId64 "%s%016" PRIx64 "%s%016" PRIx64, LAYOUT[0].label,
             VERSION, LAYOUT[1].label, state->iterations, LAYOUT[2].label, state->inputs, LAYOUT[3].label,
             state->options);
    tl_writer_options options = tl_writer_defaults();
    options.grid = grid;
    options.overwrite = true;
    options.recipe = recipe;
    tl_writer *writer = NULL;
    tl_buffer buffer = {0};
    /* The draft's name is fixed, so the next one replaces what a kill leaves of this one. */
    TL_TRY(tl_writer_open_shared(path, TL_FLOAT32, volume->shape, &options, TL_DRAFT_START, &writer, error));
    tl_status status = append_slices(writer, context, volume, &buffer, error);
    tl_writer_free(writer);
    free(buffer.memory);
    return status;
}

void tl_remove_checkpoint(const char *path)
{
    unlink(path);
    tl_draft draft;
    tl_draft_open(path, TL_DRAFT_START, &draft, NULL);
    tl_draft_close(&draft, false);
}

/* Returns how many of the fields it found. */
static int parse(const char *text, uint64_t numbers[FIELDS])
{
    int found = 0;
    for (char *end = NULL; text && found < FIELDS; found++, text = end) {
        size_t length = strlen(LAYOUT[found].label);
        if (strncmp(text, LAYOUT[found].label, length) != 0) break;
        numbers[found] = strtoull(text + length, &end, LAYOUT[found].base);
        if (end == text + length) break;
    }
    return found;
}

tl_status tl_peek_at_checkpoint(const char *path, uint64_t *options, tl_error *error)
{
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    uint64_t numbers[FIELDS] = {0};
    parse(reader->info.recipe, numbers);
    *options = numbers[3];
    tl_reader_free(reader);
    return TL_OK;
}

tl_status tl_open_checkpoint(const char *path, tl_checkpoint *state, tl_grid *grid, tl_reader **reader,
                             tl_error *error)
{
    TL_TRY(tl_reader_open(path, NULL, reader, error));
    const tl_file_info info = (*reader)->info;
    uint64_t numbers[FIELDS] = {0};
    int found = parse(info.recipe, numbers);
    if (numbers[0] > VERSION)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is a checkpoint of a later release, in format %" PRIu64,
                       path, numbers[0]);
    if (found < FIELDS || numbers[1] > INT32_MAX || !info.has_grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is not a checkpoint", path);
    if (numbers[2] != state->inputs || numbers[3] != state->options)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s was made %s, so this run cannot go on from it: delete it to start again", path,
                       numbers[2] != state->inputs ? "from other inputs" : "with other options");
    state->iterations = (int64_t)numbers[1];
    *grid = info.grid;
    return TL_OK;
}

tl_status tl_read_checkpoint(tl_reader *reader, tl_context *context, const tl_array *volume, tl_error *error)
{
    tl_buffer buffer = {0};
    tl_array slice = tl_array_slice(volume, 0, 0, 1);
    tl_status status = tl_buffer_hold(context, TL_HOST, &buffer, &slice, error);
    for (int64_t z = 0; z < volume->shape[0] && status == TL_OK; z++) {
        const tl_array target = tl_array_slice(volume, 0, z, 1);
        status = tl_reader_read(reader, (const int64_t[]){z, 0, 0}, &slice, error);
        if (status == TL_OK) status = tl_context_copy(context, &target, &slice, error);
    }
    free(buffer.memory);
    return status;
}
