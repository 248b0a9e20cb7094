/* Lines of the sampler's types, to and from floats. Offsets and steps are in elements. */
#pragma once

#include "backend/cpu/sample/sampler.h"
#include "backend/cpu/simd/vector.h"

/* Runs `call(type)` with a constant for each type of image, so that it becomes a loop of its own. */
#define WITH_CONSTANT_TYPE(type, call)                                                                       \
    switch (type) {                                                                                          \
    case TL_UINT8:                                                                                           \
        call(TL_UINT8);                                                                                      \
        break;                                                                                               \
    case TL_INT16:                                                                                           \
        call(TL_INT16);                                                                                      \
        break;                                                                                               \
    case TL_UINT16:                                                                                          \
        call(TL_UINT16);                                                                                     \
        break;                                                                                               \
    case TL_FLOAT16:                                                                                         \
        call(TL_FLOAT16);                                                                                    \
        break;                                                                                               \
    default:                                                                                                 \
        call(TL_FLOAT32);                                                                                    \
    }

KERNEL_INLINE float element(const void *data, tl_type type, int64_t offset)
{
    if (type == TL_UINT8) return ((const uint8_t *)data)[offset];
    if (type == TL_INT16) return ((const int16_t *)data)[offset];
    if (type == TL_UINT16) return ((const uint16_t *)data)[offset];
    return type == TL_FLOAT16 ? tl_half_to_float(((const uint16_t *)data)[offset])
                              : ((const float *)data)[offset];
}

/* As tl_saturate. Adding 1.5 * 2^23 rounds, and vectorises on every instruction set. */
KERNEL_INLINE int32_t rounded_within(float value, float lowest, float highest)
{
    value = value == value ? value : 0;
    value = value > lowest ? value : lowest;
    value = value < highest ? value : highest;
    return (int32_t)(value + 0x1.8p23F) - 0xC00000;
}

KERNEL_INLINE void set_element(void *data, tl_type type, int64_t offset, float value)
{
    if (type == TL_UINT8) ((uint8_t *)data)[offset] = (uint8_t)rounded_within(value, 0, UINT8_MAX);
    if (type == TL_INT16) ((int16_t *)data)[offset] = (int16_t)rounded_within(value, INT16_MIN, INT16_MAX);
    if (type == TL_UINT16) ((uint16_t *)data)[offset] = (uint16_t)rounded_within(value, 0, UINT16_MAX);
    if (type == TL_FLOAT16) ((uint16_t *)data)[offset] = tl_half_from_double(value);
    if (type == TL_FLOAT32) ((float *)data)[offset] = value;
}

/* The last vector overlaps the one before it, since a masked store is slow on some processors. */
KERNEL_INLINE void copy_floats(float *restrict to, const float *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count - LANES; i += LANES) {
        store(to + i, load(from + i));
        __asm__(""); /* or this becomes a call of memcpy, which costs more than a short line does */
    }
    store(to + count - LANES, load(from + count - LANES));
}

KERNEL_INLINE void load_typed(const void *data, tl_type type, int64_t offset, int64_t step, int64_t count,
                              float *restrict to)
{
    if (step == 1)
        for (int64_t i = 0; i < count; i++) to[i] = element(data, type, offset + i);
    else
        for (int64_t i = 0; i < count; i++) to[i] = element(data, type, offset + i * step);
}

KERNEL_APART void load_any_line(const tl_field *field, int64_t offset, int64_t count, float *to){
#define LOAD(type) load_typed(field->data, type, offset, field->step[0], count, to)
    WITH_CONSTANT_TYPE(field->type, LOAD)
#undef LOAD
}

/* Along x. */
KERNEL_INLINE void load_line(const tl_field *field, int64_t offset, int64_t count, float *to)
{
    if (field->type == TL_FLOAT32 && field->step[0] == 1 && count >= LANES)
        copy_floats(to, (const float *)field->data + offset, count);
    else
        load_any_line(field, offset, count, to);
}

KERNEL_INLINE void store_typed(void *data, tl_type type, int64_t offset, int64_t step, int64_t count,
                               const float *restrict from)
{
    if (step == 1)
        for (int64_t i = 0; i < count; i++) set_element(data, type, offset + i, from[i]);
    else
        for (int64_t i = 0; i < count; i++) set_element(data, type, offset + i * step, from[i]);
}

KERNEL_APART void store_any_line(const tl_field *field, int64_t offset, int64_t count, const float *from){
#define STORE(type) store_typed(field->data, type, offset, field->step[0], count, from)
    WITH_CONSTANT_TYPE(field->type, STORE)
#undef STORE
}

KERNEL_INLINE void store_line(const tl_field *field, int64_t offset, int64_t count, const float *from)
{
    if (field->type == TL_FLOAT32 && field->step[0] == 1 && count >= LANES)
        copy_floats((float *)field->data + offset, from, count);
    else
        store_any_line(field, offset, count, from);
}

/* The lines of a tile are too short and too far apart for the processor to foresee. */
KERNEL_INLINE void prefetch_elements(const tl_field *field, int64_t element_size, int64_t offset,
                                     int64_t count)
{
    enum { LINE_BYTES = 64 };
    const char *start = (const char *)field->data + offset * element_size;
    if (field->step[0] != 1) return;
    for (int64_t byte = 0; byte < count * element_size; byte += LINE_BYTES)
        __builtin_prefetch(start + byte, 0, 2);
    __builtin_prefetch(start + count * element_size - 1, 0, 2);
}

KERNEL_INLINE void fill_line(float *to, int64_t count, float value)
{
    for (int64_t i = 0; i < count; i++) to[i] = value;
}

KERNEL_APART void load_beyond(const tl_field *field, int64_t row, int64_t first, int64_t count,
                              tl_boundary boundary, float fill, float *to)
{
    if (boundary == TL_BOUNDARY_CONSTANT) {
        fill_line(to, count, fill);
    } else if (boundary == TL_BOUNDARY_CLAMP) {
        int64_t end = tl_fold(first, field->size[0], boundary);
        fill_line(to, count, element(field->data, field->type, row + end * field->step[0]));
    } else {
        for (int64_t i = 0; i < count; i++)
            to[i] = element(field->data, field->type,
                            row + tl_fold(first + i, field->size[0], boundary) * field->step[0]);
    }
}

/* `count` samples from `first` of the endless line whose sample 0 is at the offset `row`. */
KERNEL_INLINE void load_endless(const tl_field *field, int64_t row, int64_t first, int64_t count,
                                tl_boundary boundary, float fill, float *to)
{
    int64_t before = tl_clamp(-first, 0, count), end = tl_clamp(field->size[0] - first, before, count);
    if (before) load_beyond(field, row, first, before, boundary, fill, to);
    if (end > before) load_line(field, row + (first + before) * field->step[0], end - before, to + before);
    if (end < count) load_beyond(field, row, first + end, count - end, boundary, fill, to + end);
}
