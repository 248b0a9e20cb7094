/* Picks the projector for a problem, and finds the pixels that see a brick. */
#include "backend/cpu/project/projector.h"

#include "core/memory.h"

#include <stdlib.h>

typedef struct choice {
    const tl_projector_table *table;
    void *state;
} choice;

bool tl_is_level_beam(const tl_rays *rays)
{
    bool is_level = rays->standing && !rays->space.cone && !rays->space.clip;
    for (int64_t view = 0; is_level && view < rays->count; view++)
        is_level = rays->views[view].source[2] == 0;
    return is_level;
}

static const tl_projector_table *choose_table(const tl_projection *problem)
{
    const int64_t fewest_slices = 3; /* below which tiles of rays fill more lanes than voxel columns do */
    const tl_rays *rays = problem->rays;
    if (problem->options.model == TL_MODEL_DISTANCE) return &tl_voxel_column_projector;
    if (problem->options.model != TL_MODEL_JOSEPH) return &tl_ray_driven_projector;
    const bool is_upright = rays->ray_class != TL_RAYS_GENERAL && rays->space.size[2] >= fewest_slices;
    return is_upright || tl_is_level_beam(rays) ? &tl_voxel_column_projector : &tl_ray_tile_projector;
}

static tl_status create(tl_context *context, const tl_projection *problem, void **state,
                        tl_projector_info *info, tl_error *error)
{
    choice *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->table = choose_table(problem);
    return self->table->create(context, problem, &self->state, info, error);
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    const choice *self = state;
    return self->table->forward(self->state, use, error);
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    const choice *self = state;
    return self->table->back(self->state, use, error);
}

static void destroy(void *state)
{
    choice *self = state;
    if (self) self->table->destroy(self->state);
    free(self);
}

const tl_projector_table tl_cpu_projector = {create, forward, back, destroy, NULL};

static tl_span pixels_within(tl_range range, int64_t pixels)
{
    const double margin = 0.75; /* half a pixel, and room for an arc that is not quite square */
    return (tl_span){tl_clamp((int64_t)ceil(range.low - margin), 0, pixels),
                     tl_clamp((int64_t)floor(range.high + margin) + 1, 0, pixels)};
}

tl_pixel_box tl_pixels_of_box(const tl_rays *rays, int64_t view, const int64_t first[3],
                              const int64_t size[3])
{
    tl_footprint footprint =
        tl_box_footprint(&rays->maps[view], (int64_t[]){first[0] - 1, first[1] - 1, first[2] - 1},
                         (int64_t[]){size[0] + 2, size[1] + 2, size[2] + 2});
    if (rays->views[view].bend != 0) tl_bend_footprint(&rays->space, &rays->views[view], &footprint);
    return (tl_pixel_box){pixels_within(footprint.column, rays->space.columns),
                          pixels_within(footprint.row, rays->space.rows)};
}
