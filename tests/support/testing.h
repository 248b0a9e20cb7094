/* cmocka, and what every test program needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/numbers.h"
#include <tomolith/tomolith.h>

/* Where the calls in ASSERT_OK and ASSERT_FAILS leave their sentence. */
extern tl_error test_error;

#define ASSERT_OK(call) check_status(call, TL_OK, "", __FILE__, __LINE__)
#define ASSERT_FAILS(call, status, words) check_status(call, status, words, __FILE__, __LINE__)
#define ASSERT_NEAR(value, expected, tolerance)                                                              \
    check_near(value, expected, tolerance, #value, __FILE__, __LINE__)

void check_status(tl_status got, tl_status expected, const char *words, const char *file, int line);
void check_near(double value, double expected, double tolerance, const char *what, const char *file,
                int line);

/* Seeded random numbers: `state` starts as any seed. Both ends of an integer range can come up. */
double random_real(uint64_t *state, double low, double high);
int64_t random_integer(uint64_t *state, int64_t low, int64_t high);

/* Zeroed floats, and white noise in [-1, 1), for free(). */
float *new_floats(int64_t count);
float *new_noise(int64_t count, uint64_t seed);

/* Relative L2 error. It is NaN if a value is. */
double relative_error(const float *values, const float *expected, int64_t count);
