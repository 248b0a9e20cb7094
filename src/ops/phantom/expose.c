/* Photon counts. Each pixel has its own stream of random numbers, seeded by its index. */
#include "backend/backend.h"
#include "ops/phantom/ellipsoid.h"

static double poisson_by_products(double mean, uint64_t stream)
{
    double limit = exp(-mean), product = tl_uniform(stream++);
    int count = 0;
    for (; product > limit; count++) product *= tl_uniform(stream++);
    return count;
}

/* Hoermann's transformed rejection with a squeeze, for means from 10. The names are the method's own. */
static double poisson_by_rejection(double mean, uint64_t stream)
{
    double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    double squeeze = 0.9277 - 3.6224 / (b - 2), inverse_alpha = 1.1239 + 1.1328 / (b - 3.4);
    for (;;) {
        double u = tl_uniform(stream++) - 0.5, v = tl_uniform(stream++), from_end = 0.5 - fabs(u);
        double count = floor((2 * a / from_end + b) * u + mean + 0.43);
        if (from_end >= 0.07 && v <= squeeze) return count;
        if (count < 0 || (from_end < 0.013 && v >= from_end)) continue;
        int sign = 0;
        double log_probability = count * log(mean) - mean - lgamma_r(count + 1, &sign);
        if (log(v * inverse_alpha / (a / (from_end * from_end) + b)) <= log_probability) return count;
    }
}

static double poisson(double mean, uint64_t stream)
{
    if (!(mean < 0x1p48)) return mean; /* NaN, or noise too small for a float to hold */
    return mean < 10 ? poisson_by_products(mean, stream) : poisson_by_rejection(mean, stream);
}

typedef struct exposure {
    tl_array array;
    double photons, dark;
    uint64_t seed;
} exposure;

static void expose_row(void *argument, int64_t index, int worker)
{
    (void)worker;
    const exposure *job = argument;
    const tl_array *array = &job->array;
    float *row =
        (float *)array->data + tl_array_offset(array, index / array->shape[1], index % array->shape[1], 0);
    for (int64_t column = 0; column < array->shape[2]; column++) {
        float *pixel = row + column * array->strides[2];
        uint64_t stream = tl_hash(job->seed + (uint64_t)(index * array->shape[2] + column));
        *pixel = (float)(job->dark + poisson(job->photons * exp(-(double)*pixel), stream));
    }
}

tl_status tl_phantom_expose(tl_context *context, double photons, double dark, uint64_t seed,
                            const tl_array *projections, tl_error *error)
{
    if (!(isfinite(photons) && photons >= 0))
        return TL_FAIL(error, TL_ERROR_INPUT, "the number of photons is %g, but must be 0 or more", photons);
    if (!isfinite(dark))
        return TL_FAIL(error, TL_ERROR_INPUT, "the dark level is %g, but must be a finite number", dark);
    exposure job = {.photons = photons, .dark = dark, .seed = tl_hash(seed)};
    TL_TRY(tl_import_host_floats(projections, 1, "the projections", &job.array, error));
    tl_pool_run(context->pool, job.array.shape[0] * job.array.shape[1], expose_row, &job);
    return TL_OK;
}
