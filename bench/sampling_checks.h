/* The right values of the sampler's workloads, in double and from their definitions. */
#pragma once

#include <tomolith/tomolith.h>

/* A cube of bench_noise, with zeros around it, at one position. */
double bench_interpolate(uint64_t seed, int64_t side, tl_interpolation interpolation,
                         const double position[3]);
