#pragma once

#include <math.h>

typedef struct tl_vector {
    double x, y, z;
} tl_vector;

static inline tl_vector tl_scaled(tl_vector a, double factor)
{
    return (tl_vector){a.x * factor, a.y * factor, a.z * factor};
}

/* a + times * b */
static inline tl_vector tl_moved(tl_vector a, double times, tl_vector b)
{
    return (tl_vector){a.x + times * b.x, a.y + times * b.y, a.z + times * b.z};
}

static inline double tl_dot(tl_vector a, tl_vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static inline tl_vector tl_cross(tl_vector a, tl_vector b)
{
    return (tl_vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline double tl_length(tl_vector a) { return sqrt(tl_dot(a, a)); }
static inline tl_vector tl_unit(tl_vector a) { return tl_scaled(a, 1 / tl_length(a)); }
