/* The siddon and sampled models. One function traces a ray through a block of voxels, and either reads them
 * or adds to them. Forward, the block is a copy of the volume. Back, it is one task's brick. */
#include "backend/cpu/cpu.h"
#include "backend/walk.h"
#include "core/memory.h"

#include <stdlib.h>

#define TRACE_INLINE static inline __attribute__((always_inline))

enum { TILE = 32 };

static const int64_t HALF = (int64_t)1 << 31; /* of a voxel */

/* A walk within a block. Its axes are turned so that a walk through planes crosses those of the first. */
typedef struct path {
    float *data;
    int64_t at[3], step[3], stride[3];
    bool forward;
    float value; /* that the back direction spreads over the current step */
} path;

/* Keeps the steps that lie within a voxel of the block's outermost centres. */
TRACE_INLINE path enter_block(const tl_block *voxels, tl_walk *walk, int axis, bool forward)
{
    double from = (double)walk->first, to = (double)(walk->end - 1);
    for (int i = 0; i < 3; i++) {
        walk->start[i] -= 2 * HALF * voxels->first[i];
        double low = (double)(-2 * HALF - walk->start[i]),
               high = (double)(2 * HALF * voxels->size[i] - walk->start[i]);
        /* A step of zero gives infinities, or NaN on the very edge, where every weight is zero. */
        double inverse = 1 / (double)walk->step[i];
        double in = (inverse > 0 ? low : high) * inverse, out = (inverse > 0 ? high : low) * inverse;
        from = in > from ? in : from;
        to = out < to ? out : to;
    }
    walk->first = from <= to ? (int64_t)ceil(from) : 0;
    walk->end = from <= to ? (int64_t)floor(to) + 1 : 0;
    path made = {.data = voxels->data, .forward = forward};
    for (int i = 0; i < 3; i++) {
        int own = (axis + i) % 3;
        made.at[i] = walk->start[own] + walk->first * walk->step[own];
        made.step[i] = walk->step[own];
        made.stride[i] = voxels->stride[own];
    }
    return made;
}

TRACE_INLINE int64_t whole_part(int64_t fixed) { return fixed >> 32; }
TRACE_INLINE float fraction(int64_t fixed) { return (float)(fixed & UINT32_MAX) * 0x1p-32F; }

/* The only place where the two directions differ. Weights come in two factors, to share their products. */
TRACE_INLINE float tap(const path *ray, int64_t offset, float outer, float inner)
{
    if (ray->forward) return ray->data[offset] * inner;
    ray->data[offset] += ray->value * outer * inner;
    return 0;
}

TRACE_INLINE float tap_line(const path *ray, int64_t offset, int axis, float outer)
{
    float next = fraction(ray->at[axis]);
    offset += whole_part(ray->at[axis]) * ray->stride[axis];
    float sum = tap(ray, offset, outer, 1 - next);
    return (sum + tap(ray, offset + ray->stride[axis], outer, next)) * outer;
}

TRACE_INLINE float tap_plane(const path *ray, int64_t plane, float outer)
{
    float next = fraction(ray->at[2]);
    int64_t offset = plane * ray->stride[0] + whole_part(ray->at[2]) * ray->stride[2];
    float sum = tap_line(ray, offset, 1, outer * (1 - next));
    return sum + tap_line(ray, offset + ray->stride[2], 1, outer * next);
}

TRACE_INLINE float tap_linear(const path *ray)
{
    float next = fraction(ray->at[0]), sum = tap_plane(ray, whole_part(ray->at[0]), 1 - next);
    return sum + tap_plane(ray, whole_part(ray->at[0]) + 1, next);
}

TRACE_INLINE int64_t nearest_offset(const path *ray, int axis, int64_t at)
{
    return whole_part(at + HALF) * ray->stride[axis];
}

TRACE_INLINE float tap_nearest(const path *ray)
{
    return tap(ray,
               nearest_offset(ray, 0, ray->at[0]) + nearest_offset(ray, 1, ray->at[1]) +
                   nearest_offset(ray, 2, ray->at[2]),
               1, 1);
}

TRACE_INLINE float clamp_float(float value, float low, float high)
{
    value = value > low ? value : low;
    return value < high ? value : high;
}

/* The part of a step from `from` to `end`, about its middle. It may pass one face across each other axis,
 * which cuts it in three. `steps_per_unit` is the inverse of each step, or 1 for a step of zero. */
TRACE_INLINE float tap_chords(const path *ray, const float steps_per_unit[3], float from, float end)
{
    int64_t before = nearest_offset(ray, 0, ray->at[0]), passing[3];
    float faces[3];
    for (int i = 1; i < 3; i++) {
        bool rising = ray->step[i] >= 0;
        int64_t below = whole_part(ray->at[i]), to_face = below * 2 * HALF + HALF - ray->at[i];
        to_face -= ray->step[i] == 0 && to_face == 0; /* a voxel owns its lower faces */
        faces[i] = clamp_float((float)to_face * steps_per_unit[i], from, end);
        before += (below + !rising) * ray->stride[i];
        passing[i] = rising ? ray->stride[i] : -ray->stride[i];
    }
    float early = faces[1] < faces[2] ? faces[1] : faces[2], late = faces[1] > faces[2] ? faces[1] : faces[2];
    int64_t first_passed = passing[1] + (passing[2] - passing[1]) * (faces[2] < faces[1]);
    float sum = tap(ray, before, 1, early - from);
    sum += tap(ray, before + first_passed, 1, late - early);
    return sum + tap(ray, before + passing[1] + passing[2], 1, end - late);
}

typedef enum reading { CHORDS, LINEAR, NEAREST } reading;

/* Gives the ray's value, or spreads `value` along it. */
TRACE_INLINE float trace_as(const tl_projection *problem, const tl_block *voxels, tl_line line, reading kind,
                            bool forward, float value)
{
    const tl_ray_space *space = &problem->rays->space;
    const bool clip = space->clip, maximum = forward && kind >= LINEAR && problem->options.maximum;
    int axis = kind >= LINEAR ? 2 : tl_line_axis(line);
    tl_walk walk = kind >= LINEAR ? tl_walk_samples(space, line, problem->options.samples_per_voxel)
                                  : tl_walk_planes(space, line, axis, 1);
    path ray = enter_block(voxels, &walk, axis, forward);
    float steps_per_unit[3] = {0};
    for (int i = 1; i < 3; i++) steps_per_unit[i] = ray.step[i] ? 1 / (float)ray.step[i] : 1;
    value *= (float)walk.length;
    double total = 0;
    for (int64_t n = walk.first; n < walk.end; n++) {
        float from = clip ? clamp_float((float)(walk.low - (double)n), -0.5F, 0.5F) : -0.5F;
        float end = clip ? clamp_float((float)(walk.high - (double)n), -0.5F, 0.5F) : 0.5F;
        float share = kind == CHORDS ? 1 : end - from;
        ray.value = value * share;
        float sample = kind == CHORDS   ? tap_chords(&ray, steps_per_unit, from, end)
                       : kind == LINEAR ? tap_linear(&ray)
                                        : tap_nearest(&ray);
        if (maximum)
            total = sample > total ? sample : total;
        else
            total += sample * share;
        ray.at[0] += ray.step[0];
        ray.at[1] += ray.step[1];
        ray.at[2] += ray.step[2];
    }
    return (float)(maximum ? total : total * walk.length);
}

TRACE_INLINE float trace(const tl_projection *problem, const tl_block *voxels, tl_line line, bool forward,
                         float value)
{
    if (problem->options.model == TL_MODEL_SIDDON)
        return trace_as(problem, voxels, line, CHORDS, forward, value);
    if (problem->options.interpolation == TL_INTERPOLATION_LINEAR)
        return trace_as(problem, voxels, line, LINEAR, forward, value);
    return trace_as(problem, voxels, line, NEAREST, forward, value);
}

typedef struct projector {
    tl_pool *pool;
    tl_projection problem;
    const tl_application *use;
    int64_t brick[3], brick_count;
    float *padded, *bricks; /* each is taken when its direction is first used */
} projector;

/* A voxel takes its rays in the same order in a brick of any size, so the size may follow the threads. */
static tl_status create(tl_context *context, const tl_projection *problem, void **state,
                        tl_projector_info *info, tl_error *error)
{
    projector *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->pool = context->pool;
    self->problem = *problem;
    self->brick_count = tl_size_bricks(problem->rays->space.size, tl_pool_size(self->pool), self->brick);
    info->forward_kernel = info->back_kernel = "traced";
    return TL_OK;
}

static void destroy(void *state)
{
    projector *self = state;
    if (!self) return;
    free(self->padded);
    free(self->bricks);
    free(self);
}

static tl_block whole_volume(const projector *self)
{
    return tl_block_in(self->padded, (int64_t[3]){0}, self->problem.rays->space.size, false);
}

static void pad_slice(void *state, int64_t index, int worker)
{
    (void)worker;
    const projector *self = state;
    const tl_block to = whole_volume(self);
    tl_copy_slice(&to, self->use->volume, index - TL_BLOCK_BORDER);
}

/* The rays of a square of pixels share their voxels in the cache. */
static void project_tile(void *state, int64_t index, int worker)
{
    (void)worker;
    const projector *self = state;
    const tl_application *use = self->use;
    const tl_ray_space *space = &self->problem.rays->space;
    const tl_block volume = whole_volume(self);
    int64_t across = tl_ceil_div(space->columns, TILE), tiles = across * tl_ceil_div(space->rows, TILE);
    int64_t view = index / tiles, top = index % tiles / across * TILE, left = index % across * TILE;
    const tl_ray_view *lowered = &self->problem.rays->views[use->views[view]];
    for (int64_t row = top; row < tl_min(top + TILE, space->rows); row++)
        for (int64_t column = left; column < tl_min(left + TILE, space->columns); column++) {
            tl_line line = tl_pixel_line(space, lowered, (double)column, (double)row);
            float value = trace(&self->problem, &volume, line, true, 0);
            float *pixel = use->projections + (view * space->rows + row) * space->columns + column;
            *pixel = use->add ? *pixel + value : value;
        }
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    const tl_ray_space *space = &self->problem.rays->space;
    if (!self->padded)
        self->padded = tl_allocate_aligned(tl_floats_in_block(space->size), sizeof(float), error);
    if (!self->padded) return TL_ERROR_MEMORY;
    self->use = use;
    tl_pool_run(self->pool, TL_BLOCK_BORDER + space->size[2] + TL_BLOCK_BORDER, pad_slice, self);
    tl_pool_run(self->pool, use->count * tl_ceil_div(space->rows, TILE) * tl_ceil_div(space->columns, TILE),
                project_tile, self);
    return TL_OK;
}

static void spread_view(const projector *self, int64_t view, const tl_block *sums)
{
    const tl_rays *rays = self->problem.rays;
    const tl_ray_space *space = &rays->space;
    const float *pixels = self->use->projections + view * space->rows * space->columns;
    const tl_ray_view *lowered = &rays->views[self->use->views[view]];
    tl_pixel_box box = tl_pixels_of_box(rays, self->use->views[view], sums->first, sums->size);
    for (int64_t row = box.rows.first; row < box.rows.end; row++)
        for (int64_t column = box.columns.first; column < box.columns.end; column++)
            trace(&self->problem, sums, tl_pixel_line(space, lowered, (double)column, (double)row), false,
                  pixels[row * space->columns + column]);
}

static void sum_brick(void *state, int64_t index, int worker)
{
    const projector *self = state;
    tl_brick brick = tl_select_brick(self->use->volume, self->problem.rays->space.size, self->brick, index);
    float *memory = self->bricks + worker * tl_floats_in_block(self->brick);
    memset(memory, 0, (size_t)tl_floats_in_block(brick.size) * sizeof(float));
    const tl_block sums = tl_block_in(memory, brick.first, brick.size, false);
    for (int64_t view = 0; view < self->use->count; view++) spread_view(self, view, &sums);
    tl_write_block(&sums, &brick, self->use->add);
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    if (!self->bricks)
        self->bricks = tl_allocate_aligned(tl_pool_size(self->pool) * tl_floats_in_block(self->brick),
                                           sizeof(float), error);
    if (!self->bricks) return TL_ERROR_MEMORY;
    self->use = use;
    tl_pool_run(self->pool, self->brick_count, sum_brick, self);
    return TL_OK;
}

const tl_projector_table tl_ray_driven_projector = {create, forward, back, destroy, NULL};
