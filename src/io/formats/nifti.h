/* What reading and writing NIfTI share. nifticlib gives the headers' layouts, byte swapping and quaternions.
 * Its file functions are not used, since they print, and read whole volumes. */
#pragma once

#include "io/format.h"

#include <nifti2_io.h>

static const int TL_NIFTI_TYPES[] = {
    [TL_FLOAT32] = DT_FLOAT32, [TL_FLOAT64] = DT_FLOAT64, [TL_UINT8] = DT_UINT8,   [TL_INT8] = DT_INT8,
    [TL_UINT16] = DT_UINT16,   [TL_INT16] = DT_INT16,     [TL_UINT32] = DT_UINT32, [TL_INT32] = DT_INT32,
    [TL_UINT64] = DT_UINT64,   [TL_INT64] = DT_INT64,
};

/* By their codes, which count in eights. */
static const char *const TL_NIFTI_TIME_UNITS[] = {NULL, "s", "ms", "us", "Hz", "ppm", "rad/s", NULL};
enum { TL_NIFTI_TIME_CODE = NIFTI_UNITS_SEC };

/* Four bytes follow the header, and the first says whether extensions follow them. Each of those starts with
 * its length and its code. */
enum { TL_NIFTI_FLAG_BYTES = 4, TL_NIFTI_EXTENSION_HEAD = 8, TL_NIFTI_ALIGNMENT = 16 };

/* From LPS to NIfTI's RAS, or back. */
static inline tl_affine tl_nifti_mirrored(tl_affine placement)
{
    for (int row = 0; row < 2; row++)
        for (int column = 0; column < 4; column++)
            placement.rows[row][column] = 0 - placement.rows[row][column];
    return placement;
}

/* The two versions have fields of the same names in different types. */
#define TL_NIFTI_COPY(to, from, integer, real)                                                               \
    do {                                                                                                     \
        for (int i = 0; i < 8; i++) {                                                                        \
            (to).dim[i] = (integer)(from).dim[i];                                                            \
            (to).pixdim[i] = (real)(from).pixdim[i];                                                         \
        }                                                                                                    \
        for (int i = 0; i < 4; i++) {                                                                        \
            (to).srow_x[i] = (real)(from).srow_x[i];                                                         \
            (to).srow_y[i] = (real)(from).srow_y[i];                                                         \
            (to).srow_z[i] = (real)(from).srow_z[i];                                                         \
        }                                                                                                    \
        (to).datatype = (from).datatype;                                                                     \
        (to).bitpix = (from).bitpix;                                                                         \
        (to).intent_code = (short)(from).intent_code;                                                        \
        (to).xyzt_units = (from).xyzt_units & 63; /* of length and time */                                   \
        (to).toffset = (real)(from).toffset;                                                                 \
        (to).scl_slope = (real)(from).scl_slope;                                                             \
        (to).scl_inter = (real)(from).scl_inter;                                                             \
        (to).qform_code = (short)(from).qform_code;                                                          \
        (to).sform_code = (short)(from).sform_code;                                                          \
        (to).quatern_b = (real)(from).quatern_b;                                                             \
        (to).quatern_c = (real)(from).quatern_c;                                                             \
        (to).quatern_d = (real)(from).quatern_d;                                                             \
        (to).qoffset_x = (real)(from).qoffset_x;                                                             \
        (to).qoffset_y = (real)(from).qoffset_y;                                                             \
        (to).qoffset_z = (real)(from).qoffset_z;                                                             \
    } while (0)
