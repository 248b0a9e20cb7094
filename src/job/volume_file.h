/* A reconstruction's file: its units, its type and its preview. */
#pragma once

#include "backend/buffer.h"
#include "io/inputs.h"
#include <tomolith/volume_file.h>

typedef struct tl_volume_file {
    const char *path;
    tl_grid grid;
    tl_affine placement; /* if the options have a frame */
    tl_volume_file_options options;
    tl_pool *pool;
    tl_buffer greys;
    tl_writer *writer;
    tl_inputs inputs; /* the options', and any that were listed before tl_volume_file_init */
} tl_volume_file;

/* With `path` and `grid` set. Free the file even if this fails. */
tl_status tl_volume_file_init(tl_volume_file *file, const tl_context *context,
                              const tl_volume_file_options *options, tl_error *error);
void tl_volume_file_free(tl_volume_file *file);

/* The voxels that a window is found from: a grid of every `step`th from `first`, each as x, y, z. */
typedef struct tl_window_sample {
    tl_grid grid;
    int64_t first[3], step[3];
} tl_window_sample;

/* Whether the window is still to be found, and must hold every voxel: 16 bits have room for that. */
bool tl_needs_whole_range(const tl_volume_file *file);

/* From the range of the whole volume's attenuation. */
tl_status tl_settle_window_on_range(tl_volume_file *file, const tl_value_range *range, tl_error *error);

/* False if there is no window to find. */
bool tl_choose_window_sample(const tl_volume_file *file, tl_window_sample *sample);

void tl_report_window(const tl_volume_file *file, tl_report *report);

/* Puts the settled window in the report, and asks for the recipe. It may return NULL. */
tl_status tl_volume_file_recipe(const tl_volume_file *file, tl_report *report, const char **recipe,
                                tl_error *error);

tl_writer_options tl_volume_writer_options(const tl_volume_file *file, const char *recipe);

/* In place. */
tl_status tl_convert_to_file_units(const tl_volume_file *file, const tl_array *slices, tl_error *error);

/* What to write for slices in the file's units. It lasts until the next call. */
tl_status tl_stored_slices(tl_volume_file *file, const tl_array *slices, tl_array *stored, tl_error *error);

/* How many slices of a whole volume to write at a time. */
static inline int64_t tl_slices_in_a_piece(const tl_grid *grid)
{
    return tl_ceil_div(16 << 20, grid->size[0] * grid->size[1]);
}

/* `planes` are as for tl_write_preview_of_planes. */
tl_status tl_write_volume_preview(const tl_volume_file *file, const tl_array planes[3], tl_error *error);
