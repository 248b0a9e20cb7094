/* Remaps one line. A box is the cells between its edges, and the difference of the integrals from the start
 * of each edge's cell. The adjoint sums the powers of those edges in each cell, and filters the sums. */
#pragma once

#include "backend/cpu/project/remap.h"
#include "backend/cpu/simd/vector.h"

enum { OUTSIDE = TL_REMAP_TAPS / 2 + 1 }; /* cells before a line, where an edge meets none of it */

/* Returns the most cells from one edge to the next. */
KERNEL_INLINE int32_t place_edges(const tl_remapped_line *line)
{
    const tl_line_map map = line->map;
    const double last = (double)line->cell_count + 2 * OUTSIDE - 1, boxes = line->box_count,
                 turn = map.a * map.d - map.b * map.c;
    const int32_t edges = (int32_t)tl_round_up(line->box_count + 1, LANES);
    int32_t *restrict places = line->places, widest = 0;
    float *restrict parts = line->parts, *restrict per_width = line->per_width;
    const double per_turn = 1 / turn;
    for (int32_t k = 0; k < edges; k++) {
        const double edge = k < boxes ? k : boxes, depth = map.c * edge + map.d,
                     at = clamp_double((map.a * edge + map.b) / depth + OUTSIDE, 0, last);
        places[k] = (int32_t)at;
        parts[k] = (float)(at - (int32_t)at);
        per_width[k] = (float)(depth * (depth + map.c) * per_turn);
    }
    places[edges] = places[edges - 1];
    for (int32_t k = 0; k < edges; k++)
        widest = places[k + 1] - places[k] > widest ? places[k + 1] - places[k] : widest;
    return widest;
}

/* Four neighbours for each lane. */
KERNEL_INLINE void load_neighbours(floats taps[4], const float *base, const int32_t *places)
{
    for (int i = 0; i < 4; i++) taps[i] = load_quads(base, places + i);
    transpose_quads(taps);
}

KERNEL_INLINE floats tap_weight(int tap, floats t)
{
    return ((tl_tap_term(tap, 3) * t + tl_tap_term(tap, 2)) * t + tl_tap_term(tap, 1)) * t +
           tl_tap_term(tap, 0);
}

static void remap_to_boxes(const tl_remapped_line *line)
{
    const int32_t widest = place_edges(line);
    const float *cells = line->cells - OUTSIDE;
    float *integrals = line->sums;
    for (int32_t k = 0; k <= line->box_count; k += LANES) {
        floats taps[8], integral = {0}, whole = {0};
        load_neighbours(taps, cells - 2, line->places + k);
        load_neighbours(taps + 4, cells + 2, line->places + k);
        const floats t = load(line->parts + k);
#pragma GCC unroll 5
        for (int tap = 0; tap < TL_REMAP_TAPS; tap++) integral += tap_weight(tap, t) * taps[tap];
        const ints from = load_ints(line->places + k), span = load_ints(line->places + k + 1) - from;
        for (int i = 0; i < 2; i++) whole += choose(span > i, taps[2 + i], splat(0));
        for (int32_t passed = 2; passed < widest; passed += 4) {
            int32_t places[LANES];
            store_ints(places, clamp_ints(from + passed, line->cell_count + OUTSIDE));
            load_neighbours(taps, cells, places);
            for (int i = 0; i < 4; i++) whole += choose(span > passed + i, taps[i], splat(0));
        }
        store(integrals + k, integral);
        store(line->boxes + k, whole);
    }
    for (int32_t k = 0; k < line->box_count; k += LANES)
        store(line->boxes + k, (load_up_to(integrals + k + 1, line->box_count - k) - load(integrals + k) +
                                load(line->boxes + k)) *
                                   load(line->per_width + k));
}

typedef quad stored_quad __attribute__((aligned(sizeof(float))));

/* `powers` gets four sums for each cell, and each cell the density of the box in which it ends. */
KERNEL_INLINE void sum_powers(const tl_remapped_line *line, stored_quad *powers, float *cells)
{
    float *densities = line->boxes;
    for (int32_t k = 0; k <= line->box_count; k += LANES)
        store(densities + k, load(densities + k) * load(line->per_width + k));
    for (int32_t first = 0; first <= line->box_count; first += LANES) {
        const floats t = load(line->parts + first),
                     fall = load(densities + first - 1) - load(densities + first);
        union {
            floats vectors[4];
            quad quads[4][LANES / 4];
        } terms = {{fall, fall * t, fall * t * t, fall * t * t * t}};
        transpose_quads(terms.vectors);
        for (int32_t lane = 0, k = first; lane < LANES; lane++, k++) {
            int32_t cell = line->places[k];
            powers[cell] += terms.quads[lane % 4][lane / 4];
            do *(stored_quad *)(cells + cell) = densities[k] - (quad){0};
            while ((cell += 4) < line->places[k + 1]);
        }
    }
}

static void remap_to_cells(const tl_remapped_line *line)
{
    const int64_t length = tl_round_up(line->cell_count + 2 * OUTSIDE, LANES), pitch = length + LANES;
    float *mixed = line->sums, *apart = mixed + 4 * length;
    place_edges(line);
    memset(mixed, 0, (size_t)length * sizeof(quad));
    sum_powers(line, (stored_quad *)mixed, line->cells - OUTSIDE);
    int32_t places[LANES];
    store_ints(places, 4 * truncated(lane_numbers()));
    for (int64_t i = 0; i < length; i += LANES) {
        floats powers[4];
        load_neighbours(powers, mixed + 4 * i, places);
        for (int power = 0; power < 4; power++) store(apart + power * pitch + i, powers[power]);
    }
    for (int64_t i = 0; i < line->cell_count; i += LANES) {
        floats sum = {0};
#pragma GCC unroll 20
        for (int term = 0; term < 4 * TL_REMAP_TAPS; term++)
            sum +=
                tl_tap_term(term / 4, term % 4) * load(apart + term % 4 * pitch + i + OUTSIDE + 2 - term / 4);
        store(line->cells + i, load(line->cells + i) + sum);
    }
}
