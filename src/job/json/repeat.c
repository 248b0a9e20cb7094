/* Takes up the recipe that a volume holds. */
#include "backend/backend.h"
#include "io/listing.h"
#include "io/path.h"
#include "io/reader.h"
#include "io/text.h"
#include "job/job.h"
#include "job/json/json.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

tl_status tl_json_load_recipe(const char *text, json_t **recipe, tl_error *error)
{
    json_error_t cause;
    *recipe = text ? json_loads(text, 0, &cause) : NULL;
    if (*recipe || !text || json_error_code(&cause) != json_error_out_of_memory) return TL_OK;
    return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory for the recipe");
}

static tl_status names_files(const char *path, bool *found, tl_error *error)
{
    *found = tl_path_exists(path);
    if (*found || !tl_names_series(path)) return TL_OK;
    tl_listing listing;
    const tl_status status = tl_list_files(path, TL_LIST_OPTIONAL, &listing, error);
    *found = listing.count > 0;
    tl_listing_free(&listing);
    return status;
}

/* A recipe's paths are as seen from the folder where it ran. The output's name leads back there from the
 * volume, unless that has been moved; then they are taken from the working folder. */
static tl_status find_input(tl_job *job, const char *input, const char *output, char folder[PATH_MAX],
                            tl_error *error)
{
    const char *volume = job->given.input;
    const int length = tl_folder_length(volume), own = tl_folder_length(output);
    const bool ends_alike = own <= length && strncmp(volume + length - own, output, (size_t)own) == 0 &&
                            (own == length || volume[length - own - 1] == '/');
    snprintf(folder, PATH_MAX, "%.*s", ends_alike ? length - own : length, volume);
    for (const char *at = output; !ends_alike && (at = strchr(at, '/')); at++)
        snprintf(folder + strlen(folder), PATH_MAX - strlen(folder), "../");
    if (*output == '/' || strstr(output, "../")) *folder = '\0';
    char *beside = tl_path_beside(folder, input, error);
    bool found = false;
    const tl_status status = beside ? names_files(beside, &found, error) : TL_ERROR_MEMORY;
    free(beside);
    TL_TRY(status);
    if (!found) *folder = '\0';
    job->repeated_input = tl_path_beside(folder, input, error);
    return job->repeated_input ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status store(tl_job *job, const char *name, const char *value, const char *folder, tl_error *error)
{
    tl_job_slot *slot = tl_job_find(job, name);
    if (!slot || !value)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its recipe has the option %.60s, which this version cannot take", name);
    return slot->row->traits & TL_NOT_REPEATED ? TL_OK : tl_job_store(job, slot, value, folder, error);
}

/* A recipe without `options` has them in its command line. */
static tl_status store_flags(tl_job *job, const json_t *words, const char *folder, tl_error *error)
{
    for (size_t i = 2; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (!word || strcmp(word, "--") == 0) break;
        if (strcmp(word, "-o") == 0) i++;
        if (!tl_starts_with(word, "--")) continue;
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
        if (tl_word_is_among(name, "force json quiet")) continue;
        const tl_job_slot *slot = tl_job_find(job, name);
        const char *value = slot && slot->row->kind == TL_OPTION_SWITCH ? "true" : strchr(word, '=');
        if (value)
            value += *value == '=';
        else
            value = json_string_value(json_array_get(words, ++i));
        if (!tl_word_is_among(name, "output device threads memory"))
            TL_TRY(store(job, name, value, folder, error));
    }
    return TL_OK;
}

static tl_status follow(tl_job *job, json_t *recipe, tl_error *error)
{
    const char *input = NULL, *output = NULL, *name = NULL;
    json_t *options = json_object_get(recipe, "options"), *value = NULL;
    if (json_unpack(recipe, "{s:s, s:s}", "input", &input, "output", &output) != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "it was made from arrays in memory, so it cannot be repeated");
    char folder[PATH_MAX];
    TL_TRY(find_input(job, input, output, folder, error));
    /* Recipes from before there was a choice. */
    if (json_object_get(recipe, "filter") && !json_object_get(recipe, "backprojection"))
        TL_TRY(store(job, "backprojection", "direct", folder, error));
    if (!options) return store_flags(job, json_object_get(recipe, "command"), folder, error);
    json_object_foreach(options, name, value)
    {
        TL_TRY(store(job, name, json_string_value(value), folder, error));
    }
    return TL_OK;
}

tl_status tl_job_follow_recipe(tl_job *job, tl_error *error)
{
    json_t *recipe = NULL;
    TL_TRY(tl_json_load_recipe(job->repeated->info.recipe, &recipe, error));
    const bool is_ours = json_object_get(recipe, "method") && json_object_get(recipe, "input");
    const tl_status status = is_ours ? follow(job, recipe, error) : TL_OK;
    json_decref(recipe);
    return tl_blame(error, status, job->given.input);
}

/* Loosely, since a search for the axis ends a little differently on each device. */
static bool agree(json_t *then, json_t *now) // NOLINT(misc-no-recursion): no deeper than `now`
{
    if (json_is_number(now))
        return fabs(json_number_value(now) - json_number_value(then)) <=
               1e-5 * fabs(json_number_value(now)) + 1e-5;
    if (json_typeof(now) != (then ? json_typeof(then) : JSON_NULL)) return false;
    bool same =
        json_array_size(then) == json_array_size(now) && (!json_is_string(now) || json_equal(then, now));
    for (size_t i = 0; i < json_array_size(now); i++)
        same = same && agree(json_array_get(then, i), json_array_get(now, i));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(now, key, value) { same = same && agree(json_object_get(then, key), value); }
    return same;
}

tl_status tl_job_compare_with_recipe(tl_job *job, tl_error *error)
{
    TL_EACH_SLOT(slot, job)
    {
        if (slot->is_given && !(slot->row->traits & TL_NOT_REPEATED) && tl_job_uses(job, slot)) return TL_OK;
    }
    json_t *recipe = NULL;
    TL_TRY(tl_json_load_recipe(job->repeated->info.recipe, &recipe, error));
    json_t *now = json_pack("{s:o, s:o}", "scan", tl_json_of_views(job->data.scan), "grid",
                            tl_json_of_grid(&job->grid));
    const tl_status status = now ? TL_OK : TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
    if (now && !agree(recipe, now))
        tl_context_warn(job->context, "%s now gives another scan or grid than the one that %s records",
                        job->repeated_input, job->given.input);
    json_decref(now);
    json_decref(recipe);
    return status;
}
