/* The JSON files of Zarr's versions 2 and 3. */
#pragma once

#include "io/formats/zarr/array.h"

/* Fills in the array whose `folder` is set. */
tl_status tl_zarr_describe(tl_zarr_array *array, tl_error *error);

/* Of an array or a group, for json_decref; or NULL. */
tl_status tl_zarr_load_attributes(const char *folder, json_t **attributes, tl_error *error);

/* Or an empty string. */
const char *tl_json_text(const json_t *object, const char *key);
