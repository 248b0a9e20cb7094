#include "stream/executor.h"

tl_status tl_read_array(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    (void)error;
    const tl_array_end *self = user;
    const tl_array part = tl_array_region(&self->array, start, into->shape);
    tl_array_copy(self->pool, into, &part);
    return TL_OK;
}

typedef struct addition {
    const tl_array *floats, *earlier;
} addition;

static void add_row(void *argument, int64_t index, int worker)
{
    (void)worker;
    const addition *job = argument;
    const tl_array *earlier = job->earlier;
    float *row = (float *)job->floats->data + index * earlier->shape[2];
    for (int64_t column = 0; column < earlier->shape[2]; column++)
        row[column] += (float)tl_element(
            earlier->data, earlier->type,
            tl_array_offset(earlier, index / earlier->shape[1], index % earlier->shape[1], column));
}

tl_status tl_write_array(void *user, const int64_t start[3], const tl_array *frames, tl_error *error)
{
    (void)error;
    const tl_array_end *self = user;
    const tl_array part = tl_array_region(&self->array, start, frames->shape);
    if (self->add)
        tl_pool_run(self->pool, part.shape[0] * part.shape[1], add_row, &(addition){frames, &part});
    tl_array_copy(self->pool, &part, frames);
    return TL_OK;
}
