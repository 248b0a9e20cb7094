/* GDCM's decoders, behind a C interface. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tl_dicom_frame {
    const char *syntax, *data;
    size_t bytes;
    int32_t rows, columns, bits_allocated, precision;
    bool is_signed;
} tl_dicom_frame;

bool tl_dicom_can_decode(const char *syntax);

/* Fills rows * columns samples of the allocated width. The decoders trust the frame's description, so it must
 * be the data's own. */
bool tl_dicom_decode(const tl_dicom_frame *frame, void *into);

#ifdef __cplusplus
}
#endif
