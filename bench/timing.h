#pragma once

#include <tomolith/tomolith.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef tl_status (*bench_run)(void *argument, tl_error *error);

/* The median of five runs after one to warm up, each until the device is done. It takes fewer once 3 seconds
 * have passed, and where the first alone outlasts them, that is the result. */
tl_status bench_time(tl_context *context, bench_run run, void *argument, double *seconds, tl_error *error);

#ifdef __cplusplus
}
#endif
