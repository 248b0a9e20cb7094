#include "support/operands.h"

#include "backend/taps.h"

#include <stdlib.h>

operand new_operand(tl_type type, int axes, const int64_t *shape, int layout)
{
    operand array = {.host = {.type = type, .device = TL_HOST, .axes = axes}, .count = 1};
    int64_t stride = 1, size = (int64_t)tl_type_size(type), first = 0;
    for (int i = axes - 1; i >= 0; i--) {
        int axis = layout & FIRST_AXIS_LAST ? (i + 1) % axes : i;
        array.host.shape[axis] = shape[axis];
        array.host.strides[axis] = stride;
        if ((layout & REVERSED) && i >= axes - 2) {
            array.host.strides[axis] = -stride;
            first += (shape[axis] - 1) * stride;
        }
        stride *= shape[axis] + (layout & GAPS ? 1 : 0);
        array.count *= shape[axis];
    }
    array.bytes = stride * size;
    array.memory = calloc((size_t)array.bytes, 1);
    assert_non_null(array.memory);
    array.host.data = array.memory + first * size;
    array.tested = array.host;
    array.tested.device = layout & STAYS_ON_HOST ? TL_HOST : device->device;
    return array;
}

static void move_twin(operand *array, char *twin)
{
    if (array->tested.device == TL_HOST)
        free(array->twin);
    else
        release_on_device(array->twin);
    array->twin = twin;
    if (twin) array->tested.data = twin + ((char *)array->host.data - array->memory);
}

static char *host_copy(const operand *array)
{
    char *copy = malloc((size_t)array->bytes);
    assert_non_null(copy);
    return memcpy(copy, array->memory, (size_t)array->bytes);
}

void share(operand *array)
{
    move_twin(array, array->tested.device == TL_HOST ? host_copy(array)
                                                     : copy_to_device(array->memory, array->bytes));
}

void free_operand(operand *array)
{
    move_twin(array, NULL);
    free(array->memory);
}

static int64_t offset_of(const tl_array *array, int64_t index)
{
    int64_t offset = 0;
    for (int axis = array->axes - 1; axis >= 0; index /= array->shape[axis--])
        offset += index % array->shape[axis] * array->strides[axis];
    return offset;
}

double nth_value(const tl_array *array, int64_t index)
{
    return tl_element(array->data, array->type, offset_of(array, index));
}

void set_nth_value(const tl_array *array, int64_t index, double value)
{
    tl_set_element(array->data, array->type, offset_of(array, index), value);
}

operand random_operand(tl_type type, int axes, const int64_t *shape, int layout, double low, double high,
                       uint64_t *seed)
{
    operand array = new_operand(type, axes, shape, layout);
    for (int64_t i = 0; i < array.count; i++) set_nth_value(&array.host, i, random_real(seed, low, high));
    share(&array);
    return array;
}

void fetch(operand *array)
{
    if (array->tested.device == TL_HOST) return;
    char *copy = host_copy(array);
    move_to_host(copy, array->twin, array->bytes);
    array->twin = NULL;
    array->tested.device = TL_HOST;
    move_twin(array, copy);
}

double largest_difference(operand *array)
{
    fetch(array);
    double largest = 0;
    for (int64_t i = 0; i < array->count; i++) {
        double expected = nth_value(&array->host, i), got = nth_value(&array->tested, i);
        if (isnan(expected) != isnan(got)) return INFINITY;
        if (expected != got) largest = fmax(largest, fabs(expected - got));
    }
    return largest;
}
