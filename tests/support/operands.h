/* Arrays of any type and layout, for tests that make one public call on the reference and on the device. */
#pragma once

#include "support/devices.h"

typedef struct operand {
    tl_array host;       /* for the reference */
    tl_array tested;     /* the same in other memory: the device's, or the host's */
    char *memory, *twin; /* where each lies */
    int64_t bytes, count;
} operand;

/* Bits of a layout. */
enum { FIRST_AXIS_LAST = 1, GAPS = 2, REVERSED = 4, STAYS_ON_HOST = 8 };

/* Zeros. Set `host`, and then call `share`. */
operand new_operand(tl_type type, int axes, const int64_t *shape, int layout);
void share(operand *array);
void free_operand(operand *array);

/* Uniform between `low` and `high`, and shared. */
operand random_operand(tl_type type, int axes, const int64_t *shape, int layout, double low, double high,
                       uint64_t *seed);

/* Elements count in the order of the axes, whatever the strides. */
double nth_value(const tl_array *array, int64_t index);
void set_nth_value(const tl_array *array, int64_t index, double value);

/* Waits for the device, and brings `tested` to the host. */
void fetch(operand *array);

/* Fetches, and returns the largest difference between the two. NaN matches only NaN. */
double largest_difference(operand *array);
