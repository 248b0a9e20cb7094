/* A kernel's share of its ceiling, as the rows of bench show it. */
#pragma once

#include "support/text.h"

#include <probe.h>

static inline cli_text bench_share_text(bench_share share)
{
    return share.ceiling ? cli_format("%.0f%% of %s; ", 100 * share.share, share.ceiling) : (cli_text){""};
}

static inline void bench_share_json(bench_share share, json_t *row)
{
    if (!share.ceiling) return;
    json_object_set_new(row, "ceiling", json_string(share.ceiling));
    json_object_set_new(row, "share", json_real(share.share));
}
