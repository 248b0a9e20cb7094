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

int64_t tl_size_pieces(const tl_context *context, int64_t host_budget, tl_flow_sizes sizes,
                       tl_buffering *buffering)
{
    enum { INFLOW_BYTES = 32 << 20, OUTFLOW_BYTES = 128 << 20, PIECES_IN_BUDGET = 8 };
    bool links = context->device != TL_HOST;
    for (const tl_context *each = context->next; each; each = each->next) links |= each->device != TL_HOST;
    /* A CPU works in place, so its pieces cost nothing. */
    int64_t most = links ? host_budget / PIECES_IN_BUDGET : OUTFLOW_BYTES;
    /* Pinning is slow, so a piece is no larger than gives each of the writer's threads a frame. */
    int64_t wanted = tl_clamp(tl_pool_size(context->pool) * sizes.output_frame, INFLOW_BYTES, OUTFLOW_BYTES);
    buffering->inflow_bytes = tl_min(most, INFLOW_BYTES);
    const int64_t slab = sizes.slab_frames * sizes.output_frame, most_pinned = (int64_t)4 << 30;
    buffering->waits_on_host = context->device != TL_HOST && buffering->slabs == 1 &&
                               slab <= tl_min(host_budget / 3 * 2, most_pinned);
    buffering->outflow_frames =
        buffering->waits_on_host ? tl_ceil_div(sizes.slab_frames, TL_CARRIERS)
                                 : tl_clamp(tl_min(most, wanted) / sizes.output_frame, 1, sizes.slab_frames);
    return links ? TL_CARRIERS * (tl_max(buffering->inflow_bytes, sizes.input_frame) +
                                  buffering->outflow_frames * sizes.output_frame)
                 : 0;
}
