/* The settings of live slices as a scan file. */
#include "io/scan/save.h"
#include "core/memory.h"
#include "io/path.h"
#include "job/live/live.h"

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
        key->form = is_bare ? TL_WRITTEN_BARE : strchr(key->text, ',') ? TL_WRITTEN_LIST : TL_WRITTEN_QUOTED;
        return TL_OK;
    }
    if (tl_find_word(row->choices, key->text) >= 0) return TL_OK;
    char *given = key->text;
    key->text = NULL;
    const tl_status status = tl_path_from(file, given, &key->text, error);
    free(given);
    return status;
}

static tl_status list_keys(const tl_live *self, const char *path, tl_recipe_key *keys, tl_error *error)
{
    TL_EACH_SLOT(slot, self->options)
    {
        const tl_option *row = slot->row;
        /* The scan's options are in the rest of the file. Those of the output never reach a trial. */
        const tl_job *job = strcmp(slot->group, "output") == 0 ? self->opened : self->options;
        if (strcmp(slot->group, "scan") == 0 || row->traits & TL_NOT_REPEATED || !tl_job_uses(job, slot))
            continue;
        if (row->needs && !tl_job_uses(job, tl_job_find(job, row->needs))) continue;
        TL_TRY(make_key(job, slot, path, keys++, error));
    }
    return TL_OK;
}

tl_status tl_live_save(const tl_live *live, const char *path, bool overwrite, tl_error *error)
{
    if (!live) return TL_FAIL(error, TL_ERROR_INPUT, "there are no live slices to save the settings of");
    TL_TRY(tl_check_output(&live->opened->inputs, path, ".toml", overwrite, error));
    int64_t count = 0;
    TL_EACH_SLOT(slot, live->options) { count++; }
    tl_recipe_key *keys = tl_allocate(count + 1, sizeof *keys, error);
    if (!keys) return TL_ERROR_MEMORY;
    const tl_dataset dataset = tl_settled_dataset(live->source.dataset, live->options);
    tl_status status = list_keys(live, path, keys, error);
    if (status == TL_OK) status = tl_save_with_recipe(path, &dataset, keys, overwrite, error);
    for (int64_t i = 0; i < count; i++) free(keys[i].text);
    free(keys);
    return status;
}
