/* Setting a job's options by name, from its caller or from a file, and checking them against each other. */
#include "core/array.h"
#include "core/spelling.h"
#include "io/path.h"
#include "io/scan/dataset.h"
#include "io/scan/settings.h"
#include "io/scan/toml.h"
#include "job/job.h"
#include "solve/solver.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_in(const tl_job_slot *slot, const char *group) { return strcmp(slot->group, group) == 0; }

tl_job_slot *tl_job_find(const tl_job *job, const char *name)
{
    TL_EACH_SLOT(slot, job)
    {
        if (tl_same_option_word(slot->row->name, name)) return slot;
    }
    return NULL;
}

tl_option_name tl_job_spell(const tl_job *job, const char *name)
{
    tl_option_name made;
    snprintf(made.text, sizeof made.text, "%s%s", job->spells_flags ? "--" : "", name);
    for (char *at = made.text; job->spells_flags && (at = strchr(at, '_'));) *at = '-';
    return made;
}

bool tl_job_uses(const tl_job *job, const tl_job_slot *slot)
{
    return !(slot->row->traits & TL_ALIAS) &&
           tl_option_is_used(slot->row, tl_member(&job->settings, slot->base),
                             tl_member(&job->defaults, slot->base));
}

const char *tl_job_word(const tl_job *job, const char *name)
{
    const tl_job_slot *slot = tl_job_find(job, name);
    return slot->row->choices[(int)tl_option_number(slot->row, tl_member(&job->settings, slot->base), 0)];
}

/* It takes `text`, which is NULL after a failed allocation. A failure changes nothing. */
static tl_status assign(tl_job *job, tl_job_slot *slot, char *text, bool is_flag, tl_error *error)
{
    if (!text) return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
    tl_job_settings changed = job->settings;
    void *list = NULL;
    const tl_option_name flag = tl_job_spell(job, slot->row->name);
    const bool is_fdk = slot == tl_job_find(job, "method") && tl_same_word(text, "fdk");
    const tl_status status =
        tl_parse_option(slot->row, is_flag ? flag.text : slot->row->name, is_flag, is_fdk ? "fbp" : text,
                        (char *)&changed + slot->base, &list, error);
    free(status == TL_OK ? slot->text : text);
    free(status == TL_OK ? slot->list : list);
    TL_TRY(status);
    slot->text = text;
    slot->list = list;
    job->settings = changed;
    return TL_OK;
}

static const char *nearest_name(const tl_job *job, const char *typed)
{
    const char *nearest = job->slots->row->name;
    TL_EACH_SLOT(slot, job)
    {
        if (tl_edit_distance(typed, slot->row->name) < tl_edit_distance(typed, nearest))
            nearest = slot->row->name;
    }
    return nearest;
}

tl_status tl_job_set(tl_job *job, const char *name, const char *value, tl_error *error)
{
    if (!job || !name || job->context)
        return TL_FAIL(error, TL_ERROR_INPUT, "an option needs a name, and a job that is not yet planned");
    const bool is_flag = tl_starts_with(name, "--");
    if (is_flag) name += 2;
    job->spells_flags |= is_flag;
    tl_job_slot *slot = tl_job_find(job, name);
    if (!slot)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no option %.60s; the nearest known one is %s", name,
                       nearest_name(job, name));
    if (!value) value = slot->row->kind == TL_OPTION_SWITCH ? "true" : "";
    TL_TRY(assign(job, slot, tl_new_text(error, "%s", value), is_flag, error));
    slot->is_given = true;
    return TL_OK;
}

/* Under this name or another. */
static bool is_given(const tl_job *job, const tl_job_slot *asked)
{
    TL_EACH_SLOT(slot, job)
    {
        if (slot->is_given && slot->base + slot->row->offset == asked->base + asked->row->offset) return true;
    }
    return false;
}

static bool suits_method(const tl_job *job, const tl_job_slot *slot)
{
    return !is_in(slot, job->settings.method ? "fbp" : "iterative");
}

tl_status tl_job_store(tl_job *job, tl_job_slot *slot, const char *text, const char *beside, tl_error *error)
{
    const tl_option *row = slot->row;
    if (slot->is_given || (tl_job_find(job, "method")->is_given && !suits_method(job, slot))) return TL_OK;
    const bool is_path = row->kind == TL_OPTION_PATH && *text && tl_find_word(row->choices, text) < 0;
    char *value = is_path ? tl_path_beside(beside, text, error) : tl_new_text(error, "%s", text);
    if (value && is_path && row->other_offset && tl_is_number(text) && !tl_path_exists(value)) {
        free(value);
        value = tl_new_text(error, "%s", text);
    }
    TL_TRY(assign(job, slot, value, false, error));
    /* The caller may have set the same field under another name. */
    TL_EACH_SLOT(other, job)
    {
        if (other->is_given && other->base == slot->base && ((other->row->traits | row->traits) & TL_ALIAS))
            TL_TRY(assign(job, other, tl_new_text(error, "%s", other->text), false, error));
    }
    return TL_OK;
}

typedef struct scan_file {
    tl_job *job;
    const char *path;
} scan_file;

static tl_status store_key(const scan_file *file, const tl_toml_entry *entry, tl_error *error)
{
    tl_job_slot *slot = tl_job_find(file->job, entry->key);
    if (!slot)
        return TL_FAIL(error, TL_ERROR_INPUT, "unknown key \"%.60s\"; the nearest known one is \"%s\"",
                       entry->key, nearest_name(file->job, entry->key));
    if (is_in(slot, "scan") || (slot->row->traits & TL_CALLER_ONLY))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s cannot stand under [%s], as it describes the %s",
                       entry->key, entry->table, is_in(slot, "scan") ? "scan" : "run and not its volume");
    if (entry->kind == TL_TOML_STRING) return tl_job_store(file->job, slot, entry->text, file->path, error);
    if (entry->kind > TL_TOML_LIST || slot->row->kind == TL_OPTION_PATH ||
        (entry->kind == TL_TOML_BOOLEAN && slot->row->kind != TL_OPTION_SWITCH))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes %s", entry->key,
                       slot->row->value ? slot->row->value : "true or false");
    char *text = tl_format_numbers(entry->numbers, entry->count);
    if (!text) return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
    const tl_status status = tl_job_store(file->job, slot, text, file->path, error);
    free(text);
    return status;
}

static tl_status store_entry(void *user, const tl_toml_entry *entry, tl_error *error)
{
    const scan_file *file = user;
    if (!tl_same_word(entry->table, TL_RECIPE_TABLE)) return TL_OK;
    tl_error place;
    tl_set_message(&place, "%s, line %d", file->path, entry->line);
    return tl_blame(error, store_key(file, entry, error), place.message);
}

tl_status tl_job_take_recipe(tl_job *job, const tl_dataset *dataset, tl_error *error)
{
    if (!job || !dataset || job->is_planned)
        return TL_FAIL(error, TL_ERROR_INPUT, "a recipe needs a dataset, and a job that is not yet planned");
    if (!dataset->settings.has_recipe) return TL_OK;
    const char *path = dataset->settings.path;
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    const tl_status status = tl_toml_parse(text, path, store_entry, &(scan_file){job, path}, error);
    free(text);
    return status;
}

static tl_status check_use(const tl_job *job, const tl_job_slot *slot, tl_error *error)
{
    const tl_option *row = slot->row;
    const tl_option_name name = tl_job_spell(job, row->name);
    if (!suits_method(job, slot))
        return TL_FAIL(error, TL_ERROR_INPUT, "only %s %s, but the method is %s",
                       job->settings.method ? "fbp takes" : "iterative methods take", name.text,
                       tl_job_word(job, "method"));
    const tl_job_slot *needed = row->needs ? tl_job_find(job, row->needs) : NULL;
    /* A caller who turns a step off may leave its settings. */
    if (needed && !tl_job_uses(job, needed) && !is_given(job, needed))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s needs %s", name.text, tl_job_spell(job, row->needs).text);
    if ((row->traits & TL_NEEDS_FILES) && job->given.projections)
        return TL_FAIL(error, TL_ERROR_INPUT, "only a scan in files takes %s", name.text);
    const bool resumes_solver = job->settings.method && slot == tl_job_find(job, "resume");
    if (is_in(slot, "output") && slot->is_given && !job->given.output && !resumes_solver)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is for a volume that goes to a file", name.text);
    return TL_OK;
}

static tl_status settle_units(tl_job *job, tl_error *error)
{
    tl_volume_file_options *file = &job->settings.file;
    const bool has_window = file->type == TL_UINT8 || file->type == TL_UINT16;
    const tl_option_name window = tl_job_spell(job, "window"), type = tl_job_spell(job, "type");
    if (file->window[0] != TL_UNSET && !has_window)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s needs %s uint8 or uint16", window.text, type.text);
    if (file->window[0] != TL_UNSET && file->window[0] >= file->window[1])
        return TL_FAIL(error, TL_ERROR_INPUT, "%s takes LOW,HIGH with LOW below HIGH", window.text);
    if (tl_type_is_integer(file->type) && !has_window && !job->settings.hounsfield)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s %s would round attenuation away, so it needs %s and water; or use uint8 or uint16",
                       type.text, tl_type_name(file->type), tl_job_spell(job, "hounsfield").text);
    if (!job->settings.hounsfield || file->water == 0)
        file->water = job->settings.hounsfield ? TL_USUAL_WATER : 0;
    return TL_OK;
}

tl_status tl_job_settle_options(tl_job *job, tl_error *error)
{
    TL_EACH_SLOT(slot, job)
    {
        if (tl_job_uses(job, slot)) TL_TRY(check_use(job, slot, error));
    }
    const tl_corrections *corrections = &job->settings.corrections;
    if (corrections->delta_over_beta > 0 && corrections->energy_kev == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s needs %s, in keV", tl_job_spell(job, "paganin").text,
                       tl_job_spell(job, "energy").text);
    if (job->given.denoiser && !job->settings.method)
        return TL_FAIL(error, TL_ERROR_INPUT, "fbp takes no denoiser: only tv does");
    const bool has_slabs = job->given.output && !job->given.projections && job->settings.method &&
                           tl_solver_for((tl_method)(job->settings.method - 1))->proximal;
    if (job->settings.method && (job->given.parts > 1 || job->given.part > 0) && !has_slabs)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "only %s fbp, tv and qggmrf can be shared between ranks, from files to a file",
                       tl_job_spell(job, "method").text);
    return settle_units(job, error);
}
