/* A file of choices that were timed. Each line is a key, a tab and a name. Other lines are passed over. */
#pragma once

#include "core/status.h"

enum { TL_TUNING_KEY = 400 };

/* Sets `choice` to the index among `names` that the file last gives for `key`, if it gives any. */
tl_status tl_look_up_tuning(const char *path, const char *key, const char *const *names, int count,
                            int *choice, tl_error *error);

tl_status tl_record_tuning(const char *path, const char *key, const char *name, tl_error *error);
