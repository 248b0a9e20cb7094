#include "ops/phantom/ellipsoid.h"

#include "core/memory.h"
#include "core/numbers.h"

#include <inttypes.h>

static const char *fault_of(const tl_ellipsoid *ellipsoid)
{
    if (!isfinite(ellipsoid->value)) return "its value is not finite";
    if (!isfinite(ellipsoid->degrees)) return "its angle is not finite";
    for (int axis = 0; axis < 3; axis++) {
        if (!isfinite(ellipsoid->centre[axis])) return "its centre is not finite";
        if (!(isfinite(ellipsoid->radii[axis]) && ellipsoid->radii[axis] > 0))
            return "a radius is not a positive number";
    }
    return NULL;
}

static tl_ball_map map_of(const tl_ellipsoid *ellipsoid)
{
    double cosine = cos(tl_radians(ellipsoid->degrees)), sine = sin(tl_radians(ellipsoid->degrees));
    const double *radii = ellipsoid->radii, *centre = ellipsoid->centre;
    return (tl_ball_map){
        .value = ellipsoid->value,
        .centre = {centre[0], centre[1], centre[2]},
        .rows = {{cosine / radii[0], sine / radii[0], 0},
                 {-sine / radii[1], cosine / radii[1], 0},
                 {0, 0, 1 / radii[2]}},
    };
}

tl_status tl_map_ellipsoids(const tl_ellipsoid *ellipsoids, int64_t count, tl_ball_map **maps,
                            tl_error *error)
{
    *maps = NULL;
    if (count < 0 || (count > 0 && !ellipsoids))
        return TL_FAIL(error, TL_ERROR_INPUT, "the ellipsoids are missing, or their count is negative");
    for (int64_t i = 0; i < count; i++) {
        const char *fault = fault_of(&ellipsoids[i]);
        if (fault) return TL_FAIL(error, TL_ERROR_INPUT, "in ellipsoid %" PRId64 ", %s", i, fault);
    }
    *maps = tl_allocate(count, sizeof **maps, error);
    if (!*maps) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++) (*maps)[i] = map_of(&ellipsoids[i]);
    return TL_OK;
}
