/* What the voxel column kernels share. Along any one axis, the weights of the distance and joseph models are
 * evenly spaced trapezoids. So are those of their adjoints, which makes both directions the same gather. */
#pragma once

#include "backend/cpu/project/packed_volume.h"

/* Output i is centred on input `first + i * spacing`. An input at a distance d from there has the weight
 * `scale` times (`reach` - d), where that is kept between 0 and `top`. */
typedef struct footprints {
    double first, spacing, reach, top, scale;
} footprints;

/* Each output is the mean over a box. A box one sample wide interpolates linearly. */
KERNEL_INLINE footprints boxes(double first, double spacing, double width)
{
    return (footprints){first, spacing, (width + 1) / 2, width < 1 ? width : 1, 1 / width};
}

KERNEL_INLINE footprints transposed(footprints of)
{
    double inverse = 1 / of.spacing;
    return (footprints){-of.first * inverse, inverse, of.reach * fabs(inverse), of.top * fabs(inverse),
                        of.scale * fabs(of.spacing)};
}

/* These two take whole numbers as doubles, so that a loop over them vectorises. */
KERNEL_INLINE double weight_at(const footprints *of, double output, double input)
{
    return of->scale * clamp_double(of->reach - fabs(of->first + output * of->spacing - input), 0, of->top);
}

/* The first and the end of those `inputs` that outputs from `first` to `last` read. */
KERNEL_INLINE tl_range inputs_reached(const footprints *of, double first, double last, tl_range inputs)
{
    const double a = of->first + first * of->spacing, b = of->first + last * of->spacing;
    return (tl_range){clamp_double(floor((a < b ? a : b) - of->reach) + 1, inputs.low, inputs.high),
                      clamp_double(ceil((a < b ? b : a) + of->reach), inputs.low, inputs.high)};
}

KERNEL_INLINE float footprint_weight(const footprints *of, int64_t output, int64_t input)
{
    return (float)weight_at(of, (double)output, (double)input);
}

/* Those of `inputs` that some of `outputs` read. */
KERNEL_INLINE tl_span inputs_read(const footprints *of, tl_span outputs, tl_span inputs)
{
    const tl_range read = inputs_reached(of, (double)outputs.first, (double)(outputs.end - 1),
                                         (tl_range){(double)inputs.first, (double)inputs.end});
    return (tl_span){(int64_t)read.low, (int64_t)read.high};
}

/* The most inputs that one output reads. Rounding does not add one. */
KERNEL_INLINE int64_t tap_count(double reach) { return (int64_t)ceil(2 * reach * (1 - 1e-9)); }

/* Before its scale, the weight of an input that is `rise` into a footprint. */
KERNEL_INLINE floats trapezoid(floats rise, floats base, floats top)
{
    return larger(smaller(smaller(rise, top), base - rise), splat(0));
}
