/* Failing with a sentence, and the structs that carry their own size. */
#pragma once

#include <tomolith/base.h>

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((format(printf, 2, 3))) void tl_set_message(tl_error *error, const char *format, ...);

/* A macro, so that analysers see which status comes back. Sentences have no full stop. */
#define TL_FAIL(error, status, ...) (tl_set_message(error, __VA_ARGS__), (tl_status)(status))

#define TL_OUT_OF_MEMORY(error) TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory")

#define TL_TRY(call)                                                                                         \
    do {                                                                                                     \
        tl_status tried_ = (call);                                                                           \
        if (tried_ != TL_OK) return tried_;                                                                  \
    } while (0)

/* Puts "`subject`: " before the sentence that a failed call left. Returns `status`. */
tl_status tl_blame(tl_error *error, tl_status status, const char *subject);

/* Lays the caller's struct, unless NULL, over `ours`, which holds the defaults. Another size is refused. */
tl_status tl_import_sized(void *ours, const void *theirs, tl_error *error);

/* Fills the caller's struct, unless it is NULL or has another size. */
void tl_export_sized(void *theirs, const void *ours);

#ifdef __cplusplus
}
#endif
