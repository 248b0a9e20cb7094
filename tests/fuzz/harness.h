/* What the fuzz targets share. Each must start in an empty folder, and aborts if a parser breaks a promise.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <tomolith/tomolith.h>

typedef struct fuzz_bytes {
    const uint8_t *data;
    size_t size;
} fuzz_bytes;

typedef void fuzz_target(fuzz_bytes input);
fuzz_target fuzz_npy, fuzz_text_header, fuzz_tiff, fuzz_nifti, fuzz_dicom, fuzz_zarr, fuzz_hdf5,
    fuzz_hdf5_filter;
fuzz_target fuzz_png, fuzz_jpeg, fuzz_bmp, fuzz_names;
fuzz_target fuzz_scan_file, fuzz_ini, fuzz_rtk, fuzz_table, fuzz_transform;
fuzz_target fuzz_zeiss, fuzz_mrc, fuzz_c_arm, fuzz_tescan;
fuzz_target fuzz_journal, fuzz_tuning_cache, fuzz_arguments;

/* libFuzzer's entry points. The first takes the target's name from the first argument, --target=NAME. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The sentence of the last call that failed. */
extern tl_error fault;
/* How many calls have succeeded on this input. */
extern int acceptances;

#define REQUIRE(condition) ((condition) ? (void)0 : (report_breach(#condition, __FILE__, __LINE__), abort()))
void report_breach(const char *condition, const char *file, int line);

/* Whether the call succeeded. If not, it must blame the input, in a sentence that holds `name`. */
bool accepted(tl_status status, const char *name);

/* These take from the front of the input, and give zero or nothing once it is used up. */
unsigned take_byte(fuzz_bytes *input);
fuzz_bytes take_bytes(fuzz_bytes *input, size_t count);
/* Up to the next line of ====, which separates the files of one input. */
fuzz_bytes take_part(fuzz_bytes *input);
/* For free(). */
char *copy_as_text(fuzz_bytes input);

/* Whether text that may be a path could name something outside the working folder. */
bool leads_outside(fuzz_bytes input);

/* Empty contents remove the file. */
void put_file(const char *path, fuzz_bytes contents);
/* Zeros, in the format that the name says. */
void put_array(const char *path, int64_t frames, int64_t rows, int64_t columns);

/* Reads two overlapping regions at the array's far corner, which must agree, and one at its origin. */
void read_regions(tl_reader *reader, const char *name);
