/* The device "cpu-apart": a CPU with memory of its own, as a GPU has. */
#pragma once

#include "backend/backend.h"

void give_own_memory(tl_context *context);

/* The most that such devices have held since the last call. */
int64_t take_peak_of_own_memory(void);
