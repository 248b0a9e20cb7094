/* How much memory a call may take. */
#pragma once

#include <stdint.h>

/* The bytes that are free, within every cgroup's limit. /proc and /sys lie under `root`, which is empty but
 * in tests. */
int64_t tl_free_on_host(const char *root);
