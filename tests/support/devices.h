/* Runs the same tests on every back end that this machine has. */
#pragma once

#include "backend/backend.h"
#include "support/testing.h"

/* The device of the test that is running, and the reference beside it. */
extern tl_context *device, *reference;

/* Defines a test that is skipped where its device is absent. */
#define DEVICE_TEST(name)                                                                                    \
    static void name##_on_device(void);                                                                      \
    static void name(void **state)                                                                           \
    {                                                                                                        \
        (void)state;                                                                                         \
        if (device)                                                                                          \
            name##_on_device();                                                                              \
        else                                                                                                 \
            skip();                                                                                          \
    }                                                                                                        \
    static void name##_on_device(void)

/* Runs the tests on each tuned back end, or on those that the command line names. Returns the failures. */
int run_on_devices(const struct CMUnitTest *tests, size_t count, int argc, char **argv);

/* A copy of `bytes` bytes in the device's memory. */
void *copy_to_device(const void *host, int64_t bytes);

/* Waits for the kernels, copies the bytes back, and releases them on the device. */
void move_to_host(void *host, void *on_device, int64_t bytes);

void release_on_device(const void *memory);
