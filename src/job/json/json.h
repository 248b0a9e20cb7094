/* JSON values for reports and recipes. NULL stands for a want of memory: every function here, like json_pack,
 * takes over the values that it is given, and gives NULL if one of them is. */
#pragma once

#include "core/status.h"

#include <jansson.h>
#include <tomolith/json.h>

json_t *tl_json_merged(json_t *object, json_t *more);
json_t *tl_json_appended(json_t *list, json_t *item);
char *tl_json_dump(json_t *value); /* for free() */

/* With U+FFFD for bytes that are not UTF-8, or JSON's null for NULL. */
json_t *tl_json_string(const char *text);
/* JSON's null for TL_UNSET, and for what is not finite. */
json_t *tl_json_real(double number);

/* Leaves NULL for a text that is NULL or no JSON. */
tl_status tl_json_load_recipe(const char *text, json_t **recipe, tl_error *error);

json_t *tl_json_of_parts(const tl_stitch *stitch);
json_t *tl_json_of_scan(const tl_scan *scan);
/* The same with its angles or vectors. */
json_t *tl_json_of_views(const tl_scan *scan);
json_t *tl_json_of_grid(const tl_grid *grid);
json_t *tl_json_of_device(const tl_device_info *device);
json_t *tl_json_of_dataset(const tl_dataset_info *data);
json_t *tl_json_of_calibration(const tl_calibration *report, bool with_time);
json_t *tl_json_of_centre(const tl_centre_report *report, bool with_time);
