#pragma once

#include <stdint.h>

/* How far a mistyped key is from one of ours. A name inside the other, as in "pixel_size", is near however
 * much is added. */
int64_t tl_remoteness(const char *typed, const char *known);
