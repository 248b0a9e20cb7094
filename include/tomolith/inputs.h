/* Keeping a job's outputs off its inputs. docs/files.md says what is refused.
 *
 * A call that takes a reader or a dataset does this for their files by itself. A list is for the rest: files
 * that the caller reads, and outputs that the caller writes. */
#ifndef TOMOLITH_INPUTS_H
#define TOMOLITH_INPUTS_H

#include "dataset.h"

/* The files that a job reads, as they were when it began to. */
typedef struct tl_inputs tl_inputs;

TL_API tl_status tl_inputs_create(tl_inputs **inputs, tl_error *error);
TL_API void tl_inputs_free(tl_inputs *inputs);

/* A file that is about to be loaded, such as a table or a transform. A scan file comes with the angles and
 * projections that tl_scan_load reads for it. NULL adds nothing. */
TL_API tl_status tl_inputs_add_file(tl_inputs *inputs, const char *path, tl_error *error);
TL_API tl_status tl_inputs_add_scan_file(tl_inputs *inputs, const char *path, tl_error *error);

/* Every member, linked file and chunk. A dataset's projections also bring the files that describe them. */
TL_API tl_status tl_inputs_add_reader(tl_inputs *inputs, const tl_reader *reader, tl_error *error);
TL_API tl_status tl_inputs_add_dataset(tl_inputs *inputs, const tl_dataset *dataset, tl_error *error);

/* Fails if writing to `path`, as tl_writer_open would, could replace, delete or change an input. */
TL_API tl_status tl_inputs_check_output(const tl_inputs *inputs, const char *path, tl_error *error);

/* Fails if an input has been changed, replaced or removed. */
TL_API tl_status tl_inputs_check_unchanged(const tl_inputs *inputs, tl_error *error);

/* Checks the writer's output now, and has tl_writer_finish fail if an input has changed. It copies the list.
 */
TL_API tl_status tl_writer_guard(tl_writer *writer, const tl_inputs *inputs, tl_error *error);

#endif
