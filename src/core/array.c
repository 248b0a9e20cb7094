#include "core/array.h"

#include <inttypes.h>
#include <math.h>

const char *const tl_type_names[] = {"float32", "float64", "uint8",  "int8",  "uint16",  "int16",
                                     "uint32",  "int32",   "uint64", "int64", "float16", NULL};

static const struct {
    size_t size;
    double lowest, highest; /* the extremes that a double holds exactly */
} TYPES[] = {
    [TL_FLOAT32] = {4, 0, 0},
    [TL_FLOAT64] = {8, 0, 0},
    [TL_UINT8] = {1, 0, UINT8_MAX},
    [TL_INT8] = {1, INT8_MIN, INT8_MAX},
    [TL_UINT16] = {2, 0, UINT16_MAX},
    [TL_INT16] = {2, INT16_MIN, INT16_MAX},
    [TL_UINT32] = {4, 0, UINT32_MAX},
    [TL_INT32] = {4, INT32_MIN, INT32_MAX},
    [TL_UINT64] = {8, 0, 0x1p64 - 0x1p11},
    [TL_INT64] = {8, -0x1p63, 0x1p63 - 0x1p10},
    [TL_FLOAT16] = {2, 0, 0},
};

size_t tl_type_size(tl_type type) { return (size_t)type < TL_COUNT_OF(TYPES) ? TYPES[type].size : 0; }

const char *tl_type_name(tl_type type) { return tl_type_size(type) ? tl_type_names[type] : NULL; }

#define SHAPE_FORMAT "%" PRId64 " x %" PRId64 " x %" PRId64

tl_status tl_check_shape(const int64_t shape[3], const char *name, tl_error *error)
{
    for (int axis = 0; axis < 3; axis++)
        if (shape[axis] < 1 || shape[axis] > TL_MAX_LENGTH)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the shape of %s is " SHAPE_FORMAT ", but each length must be from 1 to %" PRId64,
                           name, shape[0], shape[1], shape[2], TL_MAX_LENGTH);
    if (shape[0] * shape[1] > TL_MAX_ELEMENTS / shape[2])
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the shape of %s is " SHAPE_FORMAT ", past the limit of 2^44 elements", name, shape[0],
                       shape[1], shape[2]);
    return TL_OK;
}

tl_status tl_array_import(const tl_array *theirs, int new_axis, const char *name, tl_array *ours,
                          tl_error *error)
{
    if (!theirs || !theirs->data) return TL_FAIL(error, TL_ERROR_INPUT, "no array was given for %s", name);
    size_t element_size = tl_type_size(theirs->type);
    if (!element_size) return TL_FAIL(error, TL_ERROR_INPUT, "the array for %s has an unknown type", name);
    if ((uintptr_t)theirs->data % element_size)
        return TL_FAIL(error, TL_ERROR_INPUT, "the array for %s is not aligned to its type", name);
    if (theirs->axes != 2 && theirs->axes != 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the array for %s has %d axes, not 2 or 3", name, theirs->axes);
    *ours = (tl_array){.data = theirs->data, .type = theirs->type, .device = theirs->device, .axes = 3};
    for (int axis = 0, from = 0; axis < 3; axis++) {
        bool added = theirs->axes == 2 && axis == new_axis;
        ours->shape[axis] = added ? 1 : theirs->shape[from];
        ours->strides[axis] = added ? 0 : theirs->strides[from++];
    }
    return tl_check_shape(ours->shape, name, error);
}

tl_status tl_array_expect_shape(const tl_array *array, const int64_t shape[3], const char *name,
                                tl_error *error)
{
    if (memcmp(array->shape, shape, 3 * sizeof *shape) == 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the shape of %s is " SHAPE_FORMAT ", but the geometry needs " SHAPE_FORMAT, name,
                   array->shape[0], array->shape[1], array->shape[2], shape[0], shape[1], shape[2]);
}

bool tl_array_is_contiguous(const tl_array *array)
{
    int64_t stride = 1;
    for (int axis = 2; axis >= 0; axis--) {
        if (array->shape[axis] > 1 && array->strides[axis] != stride) return false;
        stride *= array->shape[axis];
    }
    return true;
}

static char *advanced(const tl_array *array, int64_t elements)
{
    return (char *)array->data + elements * (int64_t)tl_type_size(array->type);
}

tl_array tl_array_slice(const tl_array *array, int axis, int64_t first, int64_t count)
{
    tl_array part = *array;
    part.data = advanced(array, first * array->strides[axis]);
    part.shape[axis] = count;
    return part;
}

tl_array tl_array_region(const tl_array *array, const int64_t start[3], const int64_t shape[3])
{
    tl_array region = *array;
    for (int axis = 0; axis < 3; axis++) region = tl_array_slice(&region, axis, start[axis], shape[axis]);
    return region;
}

tl_array tl_thinned(const tl_array *frames, const int64_t steps[3])
{
    tl_array thin = *frames;
    for (int axis = 0; axis < 3; axis++) {
        thin.shape[axis] = tl_ceil_div(thin.shape[axis], steps[axis]);
        thin.strides[axis] *= steps[axis];
    }
    return thin;
}

static void store(void *data, tl_type type, int64_t index, double value)
{
    if (tl_type_is_integer(type))
        value = isnan(value) ? 0 : fmin(fmax(nearbyint(value), TYPES[type].lowest), TYPES[type].highest);
    switch (type) {
#define STORE(name, c_type)                                                                                  \
    case name:                                                                                               \
        ((c_type *)data)[index] = (c_type)value;                                                             \
        break;
        TL_FOR_EACH_TYPE(STORE)
#undef STORE
    case TL_FLOAT16:
        ((uint16_t *)data)[index] = tl_half_from_double(value);
        break;
    }
}

/* The commonest conversion, in loops that vectorise. */
static void to_floats(float *target, const void *source, tl_type type, int64_t count)
{
    switch (type) {
#define CONVERT(name, c_type)                                                                                \
    case name:                                                                                               \
        for (int64_t i = 0; i < count; i++) target[i] = (float)(double)((const c_type *)source)[i];          \
        break;
        TL_FOR_EACH_TYPE(CONVERT)
#undef CONVERT
    case TL_FLOAT16:
        for (int64_t i = 0; i < count; i++) target[i] = (float)tl_element(source, TL_FLOAT16, i);
        break;
    }
}

/* Where `size` is a constant, the copies become single moves. */
static inline void copy_strided(char *target, int64_t to_step, const char *source, int64_t from_step,
                                int64_t count, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(target + i * to_step * size, source + i * from_step * size, (size_t)size);
}

static void copy_row(const tl_array *to, const tl_array *from, int64_t frame, int64_t row)
{
    char *target = advanced(to, tl_array_offset(to, frame, row, 0));
    const char *source = advanced(from, tl_array_offset(from, frame, row, 0));
    int64_t columns = to->shape[2], size = (int64_t)tl_type_size(to->type);
    int64_t to_step = to->strides[2], from_step = from->strides[2];
    if (to->type != from->type && to->type == TL_FLOAT32 && to_step == 1 && from_step == 1) {
        to_floats((float *)target, source, from->type, columns);
    } else if (to->type != from->type) {
        for (int64_t i = 0; i < columns; i++)
            store(target, to->type, i * to_step, tl_element(source, from->type, i * from_step));
    } else if (to_step == 1 && from_step == 1) {
        memcpy(target, source, (size_t)(columns * size));
    } else if (size == 2) {
        copy_strided(target, to_step, source, from_step, columns, 2);
    } else if (size == 4) {
        copy_strided(target, to_step, source, from_step, columns, 4);
    } else {
        copy_strided(target, to_step, source, from_step, columns, size);
    }
}

typedef struct copy_job {
    const tl_array *to, *from;
    int64_t rows, rows_per_task;
} copy_job;

static void copy_rows(void *argument, int64_t task, int worker)
{
    (void)worker;
    const copy_job *job = argument;
    int64_t first = task * job->rows_per_task, end = tl_min(first + job->rows_per_task, job->rows);
    for (int64_t row = first; row < end; row++)
        copy_row(job->to, job->from, row / job->to->shape[1], row % job->to->shape[1]);
}

void tl_array_copy(tl_pool *pool, const tl_array *to, const tl_array *from)
{
    enum { TASK_ELEMENTS = 1 << 16 };
    copy_job job = {to, from, to->shape[0] * to->shape[1], tl_ceil_div(TASK_ELEMENTS, to->shape[2])};
    tl_pool_run(pool, tl_ceil_div(job.rows, job.rows_per_task), copy_rows, &job);
}
