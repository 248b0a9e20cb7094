/* ITK's files of transforms. Sentences here leave the file's name to the caller. */
#pragma once

#include "geometry/transform.h"

enum { TL_ITK_NAME_BYTES = 80, TL_ITK_MOST_NUMBERS = 1 << 28 };

typedef struct tl_itk_numbers {
    double *values; /* for free() */
    int64_t count;
} tl_itk_numbers;

/* A file, as far as it has been read. It starts zeroed but for `transform`. */
typedef struct tl_itk_file {
    tl_transform *transform;
    int64_t entries;
    bool is_composite;
    /* The entry in hand. */
    char name[TL_ITK_NAME_BYTES]; /* such as AffineTransform_double_3_3 */
    tl_itk_numbers parameters, fixed;
} tl_itk_file;

/* Appends the entry in hand to the transform, and clears it. */
tl_status tl_itk_append(tl_itk_file *file, tl_error *error);
void tl_itk_clear(tl_itk_file *file);

/* The map of the entry in hand. It leaves `*known` false for a class that is not linear. */
tl_status tl_itk_linear(const tl_itk_file *file, const char *class_name, int dimensions, tl_affine *map,
                        bool *known, tl_error *error);

bool tl_is_itk_text(const char *text);
tl_status tl_parse_itk_text(const char *text, tl_itk_file *file, tl_error *error);

/* The same transforms as variables of a MATLAB level 4 file, which is what ANTs writes, and in HDF5. */
tl_status tl_load_itk_matlab(const char *path, tl_itk_file *file, tl_error *error);
tl_status tl_load_itk_hdf5(const char *path, tl_itk_file *file, tl_error *error);
