/* Version, status and messages.
 *
 * A struct whose first field is `size` may gain fields in later releases. Start from its
 * `_defaults()` function, and compile again for each release. Where it is an input, NULL stands for the
 * defaults. */
#ifndef TOMOLITH_BASE_H
#define TOMOLITH_BASE_H

#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TL_VERSION "0.1.0"

#ifdef __cplusplus
#define TL_API extern "C" __attribute__((visibility("default")))
#else
#define TL_API __attribute__((visibility("default")))
#endif

/* Leaves a real-valued option to its default where zero is a value like any other. */
#define TL_UNSET DBL_MAX

typedef enum tl_status {
    TL_OK = 0,
    TL_ERROR_INPUT = 1,  /* an argument, or a file that is missing, damaged or not understood */
    TL_ERROR_OUTPUT = 2, /* a file could not be written */
    TL_ERROR_MEMORY = 3,
    TL_ERROR_DEVICE = 4,
    TL_CANCELLED = 5 /* a progress callback asked to stop */
} tl_status;

/* A call that fails leaves one sentence here. Every call accepts NULL in its place. */
typedef struct tl_error {
    char message[1024];
} tl_error;

/* Called on the caller's thread with the share of the work that is done. Return false to stop. */
typedef bool (*tl_progress)(void *user, double done);

/* The version of the library that is loaded. */
TL_API const char *tl_version(void);

#endif
