#include "io/scan/spelling.h"

#include "core/numbers.h"
#include "io/text.h"

/* The fewest letters to add, drop or change. `known` is one of our keys. */
static int64_t edit_distance(const char *typed, const char *known)
{
    enum { LONGEST = 32 };
    int64_t costs[LONGEST + 1], length = (int64_t)strnlen(known, LONGEST);
    for (int64_t j = 0; j <= LONGEST; j++) costs[j] = j;
    for (int64_t i = 0; typed[i] && i < LONGEST; i++) {
        int64_t diagonal = costs[0]++;
        for (int64_t j = 1; j <= length; j++) {
            int64_t changed = diagonal + (tl_lower(typed[i]) != known[j - 1]);
            diagonal = costs[j];
            costs[j] = tl_min(changed, tl_min(costs[j], costs[j - 1]) + 1);
        }
    }
    return costs[length];
}

int64_t tl_remoteness(const char *typed, const char *known)
{
    int64_t distance = edit_distance(typed, known);
    return strstr(typed, known) || strstr(known, typed) ? tl_min(distance, 2) : distance;
}
