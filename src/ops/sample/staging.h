/* Brings the caller's arrays to where the kernels can use them, and results back. */
#pragma once

#include "backend/arrays.h"
#include "backend/buffer.h"

/* One array of a call. The buffers last from call to call. */
typedef struct tl_operand {
    tl_array given, converted, on_device;
    tl_buffer host, device;
} tl_operand;

enum { TL_OPERAND_READ = 1, TL_OPERAND_PACKED = 2 }; /* the kernels need its values; or need it contiguous */

/* Checks an array's type, axes, alignment and device. `name` is such as "the points". */
tl_status tl_check_operand(const tl_context *context, const tl_array *array, const char *name,
                           tl_error *error);

/* As tl_check_operand, and it must have the axes of `like`. */
tl_status tl_check_operand_like(const tl_context *context, const tl_array *array, const tl_array *like,
                                const char *name, tl_error *error);

/* Sets `on_device` to the checked `array` as `type`: the array itself where that will do. An array on a GPU
 * is refused if it will not. */
tl_status tl_operand_begin(tl_context *context, tl_operand *operand, const tl_array *array, tl_type type,
                           int needs, const char *name, tl_error *error);

/* Returns a result to the caller's array. */
tl_status tl_operand_finish(tl_context *context, const tl_operand *operand, tl_error *error);

void tl_operand_free(tl_context *context, tl_operand *operand);
