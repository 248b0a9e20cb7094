#include "support/testing.h"

#include <math.h>
#include <stdlib.h>

tl_error test_error;

void check_status(tl_status got, tl_status expected, const char *words, const char *file, int line)
{
    if (got == expected && strstr(test_error.message, words)) return;
    print_error("status %d, \"%s\"; expected %d, \"%s\"\n", got, test_error.message, expected, words);
    _fail(file, line);
}

void check_near(double value, double expected, double tolerance, const char *what, const char *file, int line)
{
    if (fabs(value - expected) <= tolerance) return;
    print_error("%s is %.9g, not within %g of %.9g\n", what, value, tolerance, expected);
    _fail(file, line);
}

double random_real(uint64_t *state, double low, double high)
{
    *state = tl_hash(*state);
    return low + (high - low) * tl_uniform(*state);
}

int64_t random_integer(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)random_real(state, 0, (double)(high - low + 1));
}

float *new_floats(int64_t count)
{
    float *values = calloc((size_t)count, sizeof *values);
    if (!values) abort();
    return values;
}

float *new_noise(int64_t count, uint64_t seed)
{
    float *values = new_floats(count);
    for (int64_t i = 0; i < count; i++) values[i] = (float)(2 * tl_uniform(tl_hash(seed) + (uint64_t)i) - 1);
    return values;
}

double relative_error(const float *values, const float *expected, int64_t count)
{
    double error = 0, norm = 0;
    for (int64_t i = 0; i < count; i++) {
        double difference = (double)values[i] - expected[i];
        error += difference * difference;
        norm += (double)expected[i] * expected[i];
    }
    return error == 0 ? 0 : sqrt(error / norm);
}
