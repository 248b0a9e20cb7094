#include "estimate/register/mirror.h"

tl_status tl_mirror_hold(tl_context *context, tl_mirror *mirror, tl_array host, tl_error *error)
{
    mirror->host = mirror->device = host;
    if (context->device == TL_HOST) return TL_OK;
    tl_context_enter(context);
    const tl_status status =
        tl_buffer_hold(context, context->device, &mirror->buffer, &mirror->device, error);
    tl_context_leave(context);
    return status;
}

tl_status tl_mirror_upload(tl_context *context, tl_mirror *mirror, tl_array host, tl_error *error)
{
    TL_TRY(tl_mirror_hold(context, mirror, host, error));
    return context->device == TL_HOST ? TL_OK : tl_context_copy(context, &mirror->device, &host, error);
}

tl_status tl_mirror_download(tl_context *context, const tl_mirror *mirror, tl_error *error)
{
    return context->device == TL_HOST ? TL_OK
                                      : tl_context_copy(context, &mirror->host, &mirror->device, error);
}

void tl_mirror_free(tl_context *context, tl_mirror *mirror)
{
    tl_context_enter(context);
    tl_buffer_free(context, context->device, &mirror->buffer);
    tl_context_leave(context);
}
