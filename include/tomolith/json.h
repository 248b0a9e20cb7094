/* Descriptions as JSON, with the keys that the command's --json prints and that recipes hold.
 *
 * Each gives text for free(), or NULL for want of memory. */
#ifndef TOMOLITH_JSON_H
#define TOMOLITH_JSON_H

#include "job.h"

TL_API char *tl_text_json(const char *text); /* with U+FFFD for bytes that are not UTF-8; "null" for NULL */
TL_API char *tl_scan_json(const tl_scan *scan);
TL_API char *tl_grid_json(const tl_grid *grid);
TL_API char *tl_device_json(const tl_device_info *device);
TL_API char *tl_reader_json(const tl_reader *reader);
TL_API char *tl_dataset_json(const tl_dataset_info *data);
TL_API char *tl_centre_json(const tl_centre_report *report); /* "null" if nothing was found */
TL_API char *tl_calibration_json(const tl_calibration *report);
TL_API char *tl_stitch_json(const tl_stitch *stitch);
TL_API char *tl_job_json(const tl_job *job); /* the report of a job that has run */

#endif
