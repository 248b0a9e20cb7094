/* What the voxel column kernels share. Along any one axis, the weights of the distance and joseph models are
 * evenly spaced trapezoids. So are those of their adjoints, which makes both directions the same gather. */
#pragma once

#include "backend/cpu/backproject/brick.h"
#include "backend/cpu/project/projector.h"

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

KERNEL_INLINE float footprint_weight(const footprints *of, int64_t output, int64_t input)
{
    double distance = fabs(of->first + (double)output * of->spacing - (double)input);
    return (float)(of->scale * clamp_double(of->reach - distance, 0, of->top));
}

/* Those of `inputs` that some of `outputs` read. */
KERNEL_INLINE tl_span inputs_read(const footprints *of, tl_span outputs, tl_span inputs)
{
    double a = of->first + (double)outputs.first * of->spacing,
           b = of->first + (double)(outputs.end - 1) * of->spacing;
    double low = (double)inputs.first, high = (double)inputs.end;
    return (tl_span){(int64_t)clamp_double(floor((a < b ? a : b) - of->reach) + 1, low, high),
                     (int64_t)clamp_double(ceil((a < b ? b : a) + of->reach), low, high)};
}

/* The most inputs that one output reads. Rounding does not add one. */
KERNEL_INLINE int64_t tap_count(double reach) { return (int64_t)ceil(2 * reach * (1 - 1e-9)); }

/* Before its scale, the weight of an input that is `rise` into a footprint. */
KERNEL_INLINE floats trapezoid(floats rise, floats base, floats top)
{
    return larger(smaller(smaller(rise, top), base - rise), splat(0));
}

static inline int64_t slab_slices(const tl_projector_layout *layout, int64_t first_slice)
{
    return tl_min(layout->packing.brick[2], layout->rays->space.size[2] - first_slice);
}

static void pack_voxel_column_line(const tl_projector_layout *layout, const float *volume,
                                   int64_t first_slice, int64_t y, float *line)
{
    const int64_t *size = layout->rays->space.size, height = layout->packing.brick[2];
    int64_t slices = slab_slices(layout, first_slice);
    const float *from = volume + (first_slice * size[1] + y) * size[0];
    for (int64_t z = 0; z < slices; z += LANES)
        for (int64_t x = 0; x < size[0]; x += LANES) {
            floats block[LANES];
            for (int i = 0; i < LANES; i++)
                block[i] = z + i < slices ? load_up_to(from + (z + i) * size[1] * size[0] + x, size[0] - x)
                                          : splat(0);
            transpose(block);
            for (int i = 0; i < LANES; i++)
                if (x + i < size[0]) store(line + (x + i) * height + z, block[i]);
        }
}
