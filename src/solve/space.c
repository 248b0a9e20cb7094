#include "solve/space.h"

#include "backend/arrays.h"
#include "core/memory.h"
#include "solve/steps.h"

#include <assert.h>
#include <stdlib.h>

enum { MEASURED = TL_SCALARS, SCRATCH = MEASURED + 2, ALL_SCALARS = SCRATCH + 2 * TL_VECTOR_PARTS };

void tl_space_open(tl_vector_space *space, tl_context *context, bool on_host, tl_error *error)
{
    *space = (tl_vector_space){.context = context,
                               .device = on_host ? TL_HOST : context->device,
                               .memory = on_host ? &tl_host_memory : context->backend->memory,
                               .kernels = on_host ? &tl_host_vector : context->backend->vector,
                               .error = error};
    void *scalars = tl_new_vector(space, (int64_t)2 * ALL_SCALARS);
    space->scalars = scalars;
    if (scalars)
        tl_space_copy(space, &(tl_array){scalars, TL_FLOAT64, space->device, 1, {TL_SCALARS}, {1}},
                      &(tl_array){(double[TL_SCALARS]){0}, TL_FLOAT64, TL_HOST, 1, {TL_SCALARS}, {1}});
}

void tl_space_close(tl_vector_space *space)
{
    for (int i = 0; i < TL_MOST_VECTORS; i++) tl_release_vector(space, space->vectors[i].memory);
    for (int i = 0; i < TL_MOST_STATES; i++) free(space->states[i]);
    memset(space->states, 0, sizeof space->states);
}

static int place_of(const tl_vector_space *space, const void *vector)
{
    int place = 0;
    while (place < TL_MOST_VECTORS - 1 && space->vectors[place].memory != vector) place++;
    assert(space->vectors[place].memory == vector);
    return place;
}

float *tl_new_vector(tl_vector_space *space, int64_t count)
{
    if (space->status != TL_OK) return NULL;
    int place = place_of(space, NULL);
    int64_t bytes = count * (int64_t)sizeof(float);
    tl_scratch taken = {0};
    tl_context_enter(space->context);
    space->status = space->beside
                        ? tl_take_scratch(space->beside, bytes, &taken, space->error)
                        : space->memory->allocate(space->context, bytes, &taken.memory, space->error);
    tl_context_leave(space->context);
    if (space->status != TL_OK) return NULL;
    space->vectors[place].memory = taken.memory;
    space->vectors[place].bytes = bytes;
    space->vectors[place].in_file = taken.mapped > 0;
    space->bytes += bytes;
    space->most_bytes = tl_max(space->most_bytes, space->bytes);
    return space->vectors[place].memory;
}

void tl_release_vector(tl_vector_space *space, const void *vector)
{
    if (!vector) return;
    int place = place_of(space, vector);
    tl_context_enter(space->context);
    space->memory->wait(space->context, NULL);
    if (space->vectors[place].in_file)
        tl_release_scratch(&(tl_scratch){space->vectors[place].memory, space->vectors[place].bytes});
    else
        space->memory->release(space->context, space->vectors[place].memory);
    tl_context_leave(space->context);
    space->vectors[place].memory = NULL;
    space->bytes -= space->vectors[place].bytes;
}

void *tl_new_state(tl_vector_space *space, size_t bytes)
{
    if (space->status != TL_OK) return NULL;
    int place = 0;
    while (place < TL_MOST_STATES - 1 && space->states[place]) place++;
    assert(!space->states[place]);
    space->states[place] = tl_allocate(1, bytes, space->error);
    if (!space->states[place]) space->status = TL_ERROR_MEMORY;
    return space->states[place];
}

void tl_step(tl_vector_space *space, tl_vector_call call)
{
    if (space->status != TL_OK) return;
    call.scratch = space->scalars + SCRATCH;
    tl_context_enter(space->context);
    space->status = space->kernels->step(space->context, &call, space->error);
    tl_context_leave(space->context);
}

void tl_vary(tl_vector_space *space, const tl_variation_call *call)
{
    if (space->status != TL_OK) return;
    tl_context_enter(space->context);
    space->status = space->kernels->variation(space->context, call, space->error);
    tl_context_leave(space->context);
}

void tl_ramp_step(tl_vector_space *space, const tl_ramp_call *call)
{
    if (space->status != TL_OK) return;
    tl_context_enter(space->context);
    space->status = space->kernels->ramp(space->context, call, space->error);
    tl_context_leave(space->context);
}

void tl_space_wait(tl_vector_space *space)
{
    if (space->status == TL_OK) space->status = tl_context_wait(space->context, space->error);
}

void tl_space_copy(tl_vector_space *space, const tl_array *to, const tl_array *from)
{
    if (space->status == TL_OK) space->status = tl_context_copy(space->context, to, from, space->error);
}

double tl_read_scalar(tl_vector_space *space, const double *scalar)
{
    double value = 0;
    tl_space_copy(space, &(tl_array){&value, TL_FLOAT64, TL_HOST, 1, {1}, {1}},
                  &(tl_array){(void *)scalar, TL_FLOAT64, space->device, 1, {1}, {1}});
    return value;
}

tl_dots tl_measure(tl_vector_space *space, int64_t n, const float *x, const float *y, const float *w)
{
    if (space->status != TL_OK) return (tl_dots){0};
    double *sums = space->scalars + MEASURED;
    tl_dot_products(space, n, sums, x, y, w);
    return (tl_dots){tl_read_scalar(space, sums), tl_read_scalar(space, sums + 1)};
}
