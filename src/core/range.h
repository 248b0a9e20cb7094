/* What values span, and whether a type holds them. */
#pragma once

#include "core/array.h"
#include <tomolith/files.h>

/* `values` has three axes, on the host. `pool` may be NULL. */
void tl_add_to_range(tl_pool *pool, const tl_array *values, tl_value_range *range);

/* The ends of an integer type. */
tl_value_range tl_range_of_type(tl_type type);

/* Whether storing values of one type as the other neither rounds them to whole numbers nor saturates. */
bool tl_type_holds(tl_type type, tl_type other);
