/* It needs nothing of the library, so the command includes it too. */
#pragma once

#include "numbers.h"

#include <string.h>
#include <strings.h>

/* The fewest letters to add, drop or change, whatever their case. Only the first 32 of each name count. */
static inline int64_t tl_edit_distance(const char *typed, const char *known)
{
    enum { LONGEST = 32 };
    int64_t costs[LONGEST + 1], length = (int64_t)strnlen(known, LONGEST);
    for (int64_t j = 0; j <= LONGEST; j++) costs[j] = j;
    for (int64_t i = 0; typed[i] && i < LONGEST; i++) {
        int64_t diagonal = costs[0]++;
        for (int64_t j = 1; j <= length; j++) {
            int64_t changed = diagonal + (strncasecmp(typed + i, known + j - 1, 1) != 0);
            diagonal = costs[j];
            costs[j] = tl_min(changed, tl_min(costs[j], costs[j - 1]) + 1);
        }
    }
    return costs[length];
}
