#include "ops/correct/metal.h"

#include "backend/buffer.h"
#include "backend/correcting.h"
#include "geometry/grid.h"
#include "geometry/scan.h"

/* Pixels on each side of the trace whose mean ratio is interpolated. One alone would streak with its noise.
 */
enum { ANCHOR_PIXELS = 3 };

bool tl_metal_suits(const tl_metal *metal, const tl_scan *scan)
{
    const int64_t *shape = metal->prior.shape;
    return shape[0] == scan->options.views && shape[1] == scan->options.rows / metal->bin[1] &&
           shape[2] == scan->options.columns / metal->bin[0];
}

/* A pixel's place among the prior's. */
typedef struct between {
    int64_t first, second;
    float share;
} between;

static between place_of(int64_t pixel, int64_t bin, int64_t count)
{
    const int64_t halves = tl_clamp(2 * pixel + 1 - bin, 0, 2 * bin * (count - 1)),
                  first = halves / (2 * bin), rest = halves % (2 * bin);
    return (between){first, first + (rest > 0), (float)rest / (float)(2 * bin)};
}

static bool has_trace(const float *values, int64_t count)
{
    bool found = false;
    for (int64_t i = 0; i < count; i++) found |= values[i] < 0;
    return found;
}

bool tl_meets_trace(const tl_metal *metal, tl_scan_window window)
{
    const tl_array *prior = &metal->prior;
    const int64_t first = place_of(window.first_row, metal->bin[1], prior->shape[1]).first,
                  last = place_of(window.first_row + window.rows - 1, metal->bin[1], prior->shape[1]).second;
    for (int64_t view = window.first_view; view < window.first_view + window.views; view++)
        if (has_trace(tl_row_at(prior, view, first), (last - first + 1) * prior->shape[2])) return true;
    return false;
}

typedef struct traced_line {
    const tl_metal *metal;
    const float *rows[2]; /* of the prior */
    float share, *values;
    int64_t columns;
} traced_line;

/* What lies partly in the trace is in it. */
static float blended(float first, float second, float share)
{
    const float size = fabsf(first) + share * (fabsf(second) - fabsf(first));
    return first < 0 || second < 0 ? -size : size;
}

static float prior_at(const traced_line *line, int64_t column)
{
    const between at = place_of(column, line->metal->bin[0], line->metal->prior.shape[2]);
    return blended(blended(line->rows[0][at.first], line->rows[0][at.second], at.share),
                   blended(line->rows[1][at.first], line->rows[1][at.second], at.share), line->share);
}

typedef struct anchor {
    double ratio, column;
    int pixels;
} anchor;

static anchor anchor_from(const traced_line *line, int64_t column, int64_t step)
{
    double measured = 0, expected = 0;
    int pixels = 0;
    for (int64_t c = column; pixels < ANCHOR_PIXELS && c >= 0 && c < line->columns; c += step, pixels++) {
        const float prior = prior_at(line, c);
        if (prior < 0) break;
        measured += line->values[c] + line->metal->offset;
        expected += prior;
    }
    return (anchor){pixels ? measured / expected : 1, (double)column + (double)(step * (pixels - 1)) / 2,
                    pixels};
}

static void bridge(const traced_line *line, int64_t first, int64_t end)
{
    const anchor left = anchor_from(line, first - 1, -1), right = anchor_from(line, end, 1);
    for (int64_t c = first; c < end; c++) {
        const double share = left.pixels && right.pixels
                                 ? ((double)c - left.column) / (right.column - left.column)
                                 : !left.pixels;
        const double ratio = left.ratio + share * (right.ratio - left.ratio);
        line->values[c] = (float)(-ratio * prior_at(line, c) - line->metal->offset);
    }
}

typedef struct replacing {
    const tl_metal *metal;
    tl_scan_window window;
    const tl_array *lines;
} replacing;

static void replace_in_view(void *argument, int64_t view, int worker)
{
    (void)worker;
    const replacing *job = argument;
    const tl_array *prior = &job->metal->prior;
    for (int64_t row = 0; row < job->window.rows; row++) {
        const between at = place_of(job->window.first_row + row, job->metal->bin[1], prior->shape[1]);
        const traced_line line = {job->metal,
                                  {tl_row_at(prior, job->window.first_view + view, at.first),
                                   tl_row_at(prior, job->window.first_view + view, at.second)},
                                  at.share,
                                  tl_row_at(job->lines, view, row),
                                  job->lines->shape[2]};
        if (!has_trace(line.rows[0], (at.second - at.first + 1) * prior->shape[2])) continue;
        for (int64_t end = 0; end < line.columns; end++) {
            const int64_t first = end;
            while (end < line.columns && prior_at(&line, end) < 0) end++;
            if (end > first) bridge(&line, first, end);
        }
    }
}

void tl_replace_trace(tl_pool *pool, const tl_metal *metal, tl_scan_window window, const tl_array *lines)
{
    tl_pool_run(pool, window.views, replace_in_view, &(replacing){metal, window, lines});
}

/* The nearest kept voxel; or -1. */
static int64_t kept_index(const tl_grid *kept, const tl_grid *grid, int axis, int64_t index)
{
    const double place = round(
        (tl_grid_position(grid, axis, (double)index) - tl_grid_position(kept, axis, 0)) / kept->voxel[axis]);
    return place >= 0 && place < (double)kept->size[axis] ? (int64_t)place : -1;
}

/* The metal fades in over the last quarter below the threshold, so that rounding cannot flip a voxel. */
static void restore_slice(const tl_metal *metal, const tl_grid *grid, int64_t kept_slice,
                          const tl_array *slice)
{
    for (int64_t y = 0; y < grid->size[1]; y++) {
        const int64_t kept_y = kept_index(&metal->kept_grid, grid, 1, y);
        for (int64_t x = 0; x < grid->size[0] && kept_y >= 0; x++) {
            const int64_t kept_x = kept_index(&metal->kept_grid, grid, 0, x);
            if (kept_x < 0) continue;
            const double kept = tl_row_at(&metal->kept, kept_slice, kept_y)[kept_x],
                         share = fmin(4 * kept / metal->threshold - 3, 1);
            float *value = (float *)slice->data + tl_array_offset(slice, 0, y, x);
            if (share > 0) *value += (float)(share * (metal->gain * kept - *value));
        }
    }
}

static tl_status restore_slices(tl_context *context, const tl_metal *metal, const tl_grid *grid,
                                const tl_array *volume, tl_buffer *buffer, tl_error *error)
{
    const tl_memory_table *memory = context->backend->memory;
    const bool is_apart = volume->device != TL_HOST;
    TL_TRY(memory->wait(context, error));
    for (int64_t z = 0; z < grid->size[2]; z++) {
        const int64_t kept_slice = kept_index(&metal->kept_grid, grid, 2, z);
        if (kept_slice < 0) continue;
        const tl_array slice = tl_array_slice(volume, 0, z, 1);
        tl_array here = slice;
        if (is_apart) TL_TRY(tl_buffer_hold(context, TL_HOST, buffer, &here, error));
        if (is_apart) TL_TRY(memory->copy(context, &here, &slice, error));
        restore_slice(metal, grid, kept_slice, &here);
        if (is_apart) TL_TRY(memory->copy(context, &slice, &here, error));
    }
    return TL_OK;
}

tl_status tl_restore_metal(tl_context *context, const tl_metal *metal, const tl_grid *grid,
                           const tl_array *volume, tl_error *error)
{
    if (!metal || !metal->kept.data) return TL_OK;
    tl_buffer buffer = {0};
    tl_context_enter(context);
    const tl_status status = restore_slices(context, metal, grid, volume, &buffer, error);
    tl_buffer_free(context, TL_HOST, &buffer);
    tl_context_leave(context);
    return status;
}
