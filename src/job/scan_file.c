/* Saves a dataset as a scan file, with a job's options as its recipe. */
#include "core/memory.h"
#include "io/path.h"
#include "io/scan/dataset.h"
#include "io/scan/save.h"
#include "job/job.h"

#include <stdlib.h>

static tl_status make_key(const tl_job *job, const tl_job_slot *slot, const char *file, tl_recipe_key *key,
                          tl_error *error)
{
    const tl_option *row = slot->row;
    key->name = row->name;
    key->text = tl_format_option(row, tl_member(&job->settings, slot->base));
    if (!key->text) return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
    if (row->kind != TL_OPTION_PATH) {
        const bool is_bare = row->kind == TL_OPTION_SWITCH || tl_is_number(key->text);
        const bool is_list = row->kind != TL_OPTION_SET && strchr(key->text, ',');
        key->form = is_bare ? TL_WRITTEN_BARE : is_list ? TL_WRITTEN_LIST : TL_WRITTEN_QUOTED;
        return TL_OK;
    }
    if (tl_find_word(row->choices, key->text) >= 0) return TL_OK;
    char *given = key->text;
    key->text = NULL;
    const tl_status status = tl_path_from(file, given, &key->text, error);
    free(given);
    return status;
}

static tl_status list_keys(const tl_job *options, const tl_job *outputs, const char *path,
                           tl_recipe_key *keys, tl_error *error)
{
    TL_EACH_SLOT(slot, options)
    {
        const tl_option *row = slot->row;
        /* The scan's options are in the rest of the file. */
        const tl_job *job = strcmp(slot->group, "output") == 0 ? outputs : options;
        if (strcmp(slot->group, "scan") == 0 || row->traits & TL_NOT_REPEATED || !tl_job_uses(job, slot))
            continue;
        if (row->needs && !tl_job_uses(job, tl_job_find(job, row->needs))) continue;
        TL_TRY(make_key(job, slot, path, keys++, error));
    }
    return TL_OK;
}

tl_status tl_save_scan_file(const char *path, const tl_dataset *dataset, const tl_job *options,
                            const tl_job *outputs, bool overwrite, tl_error *error)
{
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no scan file was named");
    int64_t count = 0;
    TL_EACH_SLOT(slot, options) { count++; }
    tl_recipe_key *keys = tl_allocate(count + 1, sizeof *keys, error);
    if (!keys) return TL_ERROR_MEMORY;
    tl_status status = list_keys(options, outputs, path, keys, error);
    if (status == TL_OK) status = tl_save_with_recipe(path, dataset, keys, overwrite, error);
    for (int64_t i = 0; i < count; i++) free(keys[i].text);
    free(keys);
    return status;
}

tl_status tl_dataset_save(const char *path, const tl_dataset *dataset, bool overwrite, tl_error *error)
{
    tl_job *job = NULL;
    tl_status status = tl_job_create(&job, error);
    if (status == TL_OK) status = tl_job_take_recipe(job, dataset, error);
    if (status == TL_OK && dataset->is_calibrated) status = tl_job_set(job, "calibrate", "false", error);
    if (status == TL_OK) status = tl_save_scan_file(path, dataset, job, job, overwrite, error);
    tl_job_free(job);
    return status;
}
