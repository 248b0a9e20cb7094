#include "backend/backend.h"

tl_status tl_open_cpu(tl_context *context, const char *variant, tl_error *error)
{
    return tl_open_reference(context, variant, error);
}
