/* Views of memory that the caller owns. */
#ifndef TOMOLITH_ARRAY_H
#define TOMOLITH_ARRAY_H

#include "base.h"

typedef enum tl_type {
    TL_FLOAT32 = 0,
    TL_FLOAT64 = 1,
    TL_UINT8 = 2,
    TL_INT8 = 3,
    TL_UINT16 = 4,
    TL_INT16 = 5,
    TL_UINT32 = 6,
    TL_INT32 = 7,
    TL_UINT64 = 8,
    TL_INT64 = 9,
    TL_FLOAT16 = 10
} tl_type;

enum { TL_HOST = -1, TL_MAX_AXES = 6 };

/* Volumes are [z][y][x], and projections are [view][row][column]. */
typedef struct tl_array {
    void *data; /* the element whose indices are all zero */
    tl_type type;
    int32_t device; /* TL_HOST, or the number of a CUDA device */
    int32_t axes;
    int64_t shape[TL_MAX_AXES];
    int64_t strides[TL_MAX_AXES]; /* in elements, of either sign */
} tl_array;

/* A contiguous array of three axes in host memory. */
static inline tl_array tl_host_array(void *data, tl_type type, int64_t frames, int64_t rows, int64_t columns)
{
    tl_array array = {data, type, TL_HOST, 3, {frames, rows, columns}, {rows * columns, columns, 1}};
    return array;
}

/* Bytes in one element, or 0 if `type` is not a type. */
TL_API size_t tl_type_size(tl_type type);

/* NumPy's name for the type, such as "uint16", or NULL if `type` is not a type. */
TL_API const char *tl_type_name(tl_type type);

#endif
