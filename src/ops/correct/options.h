#pragma once

#include "core/options.h"
#include <tomolith/prepare.h>

extern const tl_option tl_correction_options[];

/* Whether any step but a crop is on. */
bool tl_corrects_values(const tl_corrections *given);

/* For fingerprints, as tl_mix_later_options. */
uint64_t tl_mix_later_corrections(uint64_t print, const tl_corrections *given);
