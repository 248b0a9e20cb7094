/* Checks, views and copies of arrays with three axes. */
#pragma once

#include "core/half.h"
#include "core/pool.h"
#include <tomolith/array.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Limits on what any array or file may hold. Products of checked sizes cannot overflow. */
#define TL_MAX_LENGTH ((int64_t)1 << 24)
#define TL_MAX_ELEMENTS ((int64_t)1 << 44)

/* Those that C has, which leaves out TL_FLOAT16. */
#define TL_FOR_EACH_TYPE(X)                                                                                  \
    X(TL_FLOAT32, float)                                                                                     \
    X(TL_FLOAT64, double)                                                                                    \
    X(TL_UINT8, uint8_t)                                                                                     \
    X(TL_INT8, int8_t)                                                                                       \
    X(TL_UINT16, uint16_t)                                                                                   \
    X(TL_INT16, int16_t)                                                                                     \
    X(TL_UINT32, uint32_t)                                                                                   \
    X(TL_INT32, int32_t)                                                                                     \
    X(TL_UINT64, uint64_t)                                                                                   \
    X(TL_INT64, int64_t)

/* In the order of tl_type, and then NULL. */
extern const char *const tl_type_names[];

TL_INLINE bool tl_type_is_integer(tl_type type)
{
    return type != TL_FLOAT32 && type != TL_FLOAT64 && type != TL_FLOAT16;
}

TL_INLINE double tl_element(const void *data, tl_type type, int64_t index)
{
    switch (type) {
#define TL_CASE(name, c_type)                                                                                \
    case name:                                                                                               \
        return (double)((const c_type *)data)[index];
        TL_FOR_EACH_TYPE(TL_CASE)
#undef TL_CASE
    case TL_FLOAT16:
        return tl_half_to_float(((const uint16_t *)data)[index]);
    }
    return 0;
}

TL_INLINE int64_t tl_array_offset(const tl_array *array, int64_t frame, int64_t row, int64_t column)
{
    return frame * array->strides[0] + row * array->strides[1] + column * array->strides[2];
}

TL_INLINE int64_t tl_element_count(const int64_t shape[3]) { return shape[0] * shape[1] * shape[2]; }

static inline int64_t tl_byte_count(const int64_t shape[3], tl_type type)
{
    return tl_element_count(shape) * (int64_t)tl_type_size(type);
}

static inline tl_array tl_contiguous_array(void *data, tl_type type, int32_t device, const int64_t shape[3])
{
    tl_array array = tl_host_array(data, type, shape[0], shape[1], shape[2]);
    array.device = device;
    return array;
}

/* `name` is the subject of the sentence, such as "the volume". */
tl_status tl_check_shape(const int64_t shape[3], const char *name, tl_error *error);

/* Checks a caller's array, and gives it three axes: one of two gains an axis of length 1 at `new_axis`. */
tl_status tl_array_import(const tl_array *theirs, int new_axis, const char *name, tl_array *ours,
                          tl_error *error);

tl_status tl_array_expect_shape(const tl_array *array, const int64_t shape[3], const char *name,
                                tl_error *error);

bool tl_array_is_contiguous(const tl_array *array);

/* `count` indices along `axis`, from `first`. */
tl_array tl_array_slice(const tl_array *array, int axis, int64_t first, int64_t count);

/* The view of `array` that begins at `start` and has this shape. */
tl_array tl_array_region(const tl_array *array, const int64_t start[3], const int64_t shape[3]);

/* Every `steps`th frame, row and column, from the first. */
tl_array tl_thinned(const tl_array *frames, const int64_t steps[3]);

/* Between host arrays of one shape. Integers round and saturate, and take 0 for NaN. `pool` may be NULL. */
void tl_array_copy(tl_pool *pool, const tl_array *to, const tl_array *from);

#ifdef __cplusplus
}
#endif
