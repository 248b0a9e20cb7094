/* What a pipeline may take, and how large the pieces on its links are. */
#include "stream/line.h"

int64_t tl_count_devices(const tl_context *context)
{
    int64_t count = 0;
    for (; context; context = context->next) count++;
    return count;
}

tl_budget tl_find_budget(tl_context *context, int64_t devices)
{
    tl_budget found = {tl_context_host_budget(context), INT64_MAX / 2};
    tl_context *each = context;
    for (int64_t i = 0; i < devices; i++, each = each->next) {
        if (each->device == TL_HOST) continue;
        int64_t sharers = 0;
        for (const tl_context *other = context; other; other = other->next)
            sharers += other->device == each->device;
        found.gpu = tl_min(found.gpu, tl_context_device_budget(each) / tl_max(sharers, 1));
    }
    return found;
}

int64_t tl_size_pieces(const tl_context *context, int64_t host_budget, int64_t input_frame_bytes,
                       int64_t output_frame_bytes, tl_buffering *buffering)
{
    enum { INFLOW_BYTES = 32 << 20, OUTFLOW_BYTES = 128 << 20, PIECES_IN_BUDGET = 8 };
    bool links = context->device != TL_HOST;
    for (const tl_context *each = context->next; each; each = each->next) links |= each->device != TL_HOST;
    /* A CPU works in place, so its pieces cost nothing. */
    int64_t most = links ? host_budget / PIECES_IN_BUDGET : OUTFLOW_BYTES;
    /* Pinning is slow, so a piece is no larger than gives each of the writer's threads a frame. */
    int64_t wanted = tl_clamp(tl_pool_size(context->pool) * output_frame_bytes, INFLOW_BYTES, OUTFLOW_BYTES);
    buffering->inflow_bytes = tl_min(most, INFLOW_BYTES);
    buffering->outflow_frames = tl_max(tl_min(most, wanted) / output_frame_bytes, 1);
    return links ? TL_CARRIERS * (tl_max(buffering->inflow_bytes, input_frame_bytes) +
                                  buffering->outflow_frames * output_frame_bytes)
                 : 0;
}
