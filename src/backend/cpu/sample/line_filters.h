/* The sampler's kernels that stream: line filters and lerp. */
#pragma once

#include "backend/cpu/sample/elements.h"

/* Neighbours along the line lie `apart` floats from each other. It rounds `count` up to whole groups. */
KERNEL_APART void convolve_floats(const tl_line_filter *filter, const float *from, int64_t apart,
                                  int64_t count, float *restrict to)
{
    enum { GROUP = 4 };
    for (int64_t i = 0; i < count; i += (int64_t)GROUP * LANES) {
        floats sums[GROUP] = {0};
        for (int64_t k = filter->radius; k > 0; k--)
            for (int64_t j = 0; j < GROUP; j++)
                sums[j] += filter->taps[k] *
                           (load(from + i + j * LANES - k * apart) + load(from + i + j * LANES + k * apart));
        for (int64_t j = 0; j < GROUP; j++)
            store(to + i + j * LANES, sums[j] + filter->taps[0] * load(from + i + j * LANES));
    }
}

typedef struct line_block {
    const tl_line_filter *filter;
    const tl_field *from, *to;
    int64_t from_start, width, pitch; /* lines side by side, and the floats that they take in scratch */
    float *target;
} line_block;

/* A transpose reads zeros beyond its input. */
static void load_line_block(const line_block *lines, int64_t first, int64_t count, float *to)
{
    const tl_line_filter *filter = lines->filter;
    const tl_field *from = lines->from;
    tl_boundary boundary = filter->transpose ? TL_BOUNDARY_CONSTANT : filter->boundary;
    if (filter->axis == 0) {
        load_endless(from, lines->from_start, first, count, boundary, filter->fill, to);
        return;
    }
    for (int64_t i = 0; i < count; i++, to += lines->pitch) {
        int64_t index = tl_fold(first + i, from->size[filter->axis], boundary);
        if (index < 0)
            fill_line(to, lines->width, filter->fill);
        else
            load_line(from, lines->from_start + index * from->step[filter->axis], lines->width, to);
    }
}

/* A transpose adds what falls beyond its output to the samples that stand there. */
static void store_line_block(const line_block *lines, int64_t first, int64_t count, const float *from)
{
    const tl_line_filter *filter = lines->filter;
    int64_t step = lines->to->step[filter->axis];
    if (filter->axis == 0 && !filter->transpose) {
        memcpy(lines->target + first, from, (size_t)count * sizeof *from);
        return;
    }
    for (int64_t i = 0; i < count; i++, from += lines->pitch) {
        int64_t index = tl_fold(first + i, lines->to->size[filter->axis], filter->boundary);
        if (index < 0) continue;
        float *restrict to = lines->target + index * step;
        if (filter->transpose)
            for (int64_t x = 0; x < lines->width; x++) to[x] += from[x];
        else
            memcpy(to, from, (size_t)lines->width * sizeof *from);
    }
}

static void filter_line_block(const tl_line_filter *filter, const tl_field *from, const tl_field *to,
                              int64_t channel, const int64_t first[3], float *scratch)
{
    line_block lines = {filter,
                        from,
                        to,
                        tl_field_offset(from, channel, first[0], first[1], first[2]),
                        1,
                        1,
                        (float *)to->data + tl_field_offset(to, channel, first[0], first[1], first[2])};
    if (filter->axis) {
        lines.width = tl_min(TL_LINE_BLOCK, to->size[0] - first[0]);
        lines.pitch = tl_round_up(lines.width, LANES);
    }
    int64_t length = to->size[filter->axis], radius = filter->radius;
    int64_t beyond = filter->transpose ? filter->margin + radius : 0;
    int64_t shift = filter->transpose ? filter->margin : -filter->margin;
    int64_t most = (int64_t)TL_LINE_BLOCK_LENGTH * TL_LINE_BLOCK / tl_max(lines.pitch, LANES);
    float *sums = scratch, *staged = scratch + (int64_t)TL_LINE_BLOCK_LENGTH * TL_LINE_BLOCK;
    for (int64_t i = 0; filter->transpose && i < length; i++)
        fill_line(lines.target + i * to->step[filter->axis], lines.width, 0);
    for (int64_t done = -beyond; done < length + beyond; done += most) {
        int64_t count = tl_min(most, length + beyond - done);
        load_line_block(&lines, done + shift - radius, count + 2 * radius, staged);
        convolve_floats(filter, staged + radius * lines.pitch, lines.pitch, count * lines.pitch, sums);
        store_line_block(&lines, done, count, sums);
    }
}

KERNEL_INLINE floats lerp_exactly(floats a, floats b, floats t)
{
    floats between = choose(t < 0.5F, a + t * (b - a), b - (1 - t) * (b - a));
    return choose(t == 0, a, choose(t == 1, b, between));
}

KERNEL_INLINE const float *as_floats(const void *data, tl_type type, int64_t first, int64_t count,
                                     float *room)
{
    if (type == TL_FLOAT32) return (const float *)data + first;
    load_any_line(&(tl_field){(void *)data, type, .step = {1}}, first, count, room);
    return room;
}

static void lerp_range(const tl_lerping *problem, int64_t first, int64_t end)
{
    enum { PIECE = 1024 };
    if (problem->items > 2 || !tl_is_sampler_type(problem->type) ||
        !tl_is_sampler_type(problem->output_type)) {
        for (int64_t i = first; i < end; i++) tl_lerp_one(problem, i);
        return;
    }
    VECTOR_ALIGNED float room[3][PIECE];
    for (; first < end; first += PIECE) {
        int64_t count = tl_min(PIECE, end - first);
        const float *a = as_floats(problem->first, problem->type, first, count, room[0]);
        const float *b = as_floats(problem->second, problem->type, first, count, room[1]);
        float *to = problem->output_type == TL_FLOAT32 ? (float *)problem->output + first : room[2];
        floats t = splat((float)problem->at);
        for (int64_t i = 0; i < count; i += LANES) {
            if (problem->at_each) t = load_up_to(problem->at_each + first + i, count - i);
            store_up_to(to + i, lerp_exactly(load_up_to(a + i, count - i), load_up_to(b + i, count - i), t),
                        count - i);
        }
        if (to == room[2])
            store_any_line(&(tl_field){problem->output, problem->output_type, .step = {1}}, first, count, to);
    }
}
