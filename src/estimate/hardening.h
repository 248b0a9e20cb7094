/* Fits the polynomial that makes an object's uniform parts flattest. */
#pragma once

#include "estimate/overview.h"
#include "estimate/unevenness.h"

typedef struct tl_hardening_fit {
    double terms[TL_FITTED_TERMS];
    int64_t count;        /* 0 if there is nothing to correct, or no fit */
    double unevenness[2]; /* within the uniform parts, over their mean: before and after */
    const char *obstacle; /* why there is no fit, as a static clause; or NULL */
} tl_hardening_fit;

tl_status tl_fit_hardening(tl_fit_input *input, tl_hardening_fit *fit, tl_error *error);
