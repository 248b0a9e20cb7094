/* A volume of any direction, seen on a grid along +x, +y and +z. */
#pragma once

#include "core/array.h"
#include "core/status.h"
#include <tomolith/files.h>
#include <tomolith/scan.h>

typedef struct tl_upright_view {
    tl_grid grid;       /* covers the volume */
    tl_affine to_index; /* from that grid's indices to the volume's */
} tl_upright_view;

/* `placement` is not singular, and `size` is x, y, z. A single slice is turned to face the nearest axis. */
tl_upright_view tl_view_upright(const tl_affine *placement, const int64_t size[3]);

/* Moves the view's grid by under a voxel, so that it has one centred on this voxel of the volume, and
 * replaces `index` by that one's. */
void tl_align_upright_view(tl_upright_view *view, int64_t index[3]);

/* The value of the volume's nearest voxel. Returns false outside it. */
bool tl_upright_value(const tl_upright_view *view, const tl_array *volume, const int64_t index[3],
                      double *value);

/* As tl_write_preview. Unless `planes` is NULL, the slices across x, y and z each come from one of those.
 * Each has the volume's shape, so one that holds only its slice has a stride of 0. */
tl_status tl_write_preview_of_planes(const char *path, const tl_array *volume, const tl_array *planes,
                                     const tl_preview_options *options, tl_error *error);
