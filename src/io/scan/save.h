/* A scan file together with a job's options. */
#pragma once

#include <tomolith/dataset.h>

typedef struct tl_recipe_key {
    const char *name;
    char *text; /* as after a flag */
    enum { TL_WRITTEN_QUOTED, TL_WRITTEN_BARE, TL_WRITTEN_LIST } form;
} tl_recipe_key;

/* `recipe` ends with a key that has no name. */
tl_status tl_save_with_recipe(const char *path, const tl_dataset *dataset, const tl_recipe_key *recipe,
                              bool overwrite, tl_error *error);
