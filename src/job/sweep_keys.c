#include "job/sweep_keys.h"

#include "core/memory.h"
#include "core/spelling.h"
#include "geometry/scan.h"
#include "io/scan/dataset.h"
#include "io/scan/geometry.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct tl_scan_key {
    const char *name;
    size_t offset; /* in tl_scan_options; or 0 for the range, which is in the angles */
    int count;
    bool needs_cone;
} tl_scan_key;

#define AT(field) offsetof(tl_scan_options, field)

static const tl_scan_key SCAN_KEYS[] = {
    {"axis_column", AT(axis_column), 1, false},
    {"central_row", AT(central_row), 1, false},
    {"roll", AT(roll_degrees), 1, false},
    {"slant", AT(slant_degrees), 1, false},
    {"axis_tilt", AT(axis_tilt_degrees), 1, false},
    {"feed", AT(feed), 1, false},
    {"pixel", AT(pixel), 2, false},
    {"source_to_axis", AT(source_to_axis), 1, true},
    {"source_to_detector", AT(source_to_detector), 1, true},
    {"range", 0, 1, false},
};

static bool can_vary(const tl_job_slot *slot)
{
    const tl_option *row = slot->row;
    return (row->kind == TL_OPTION_INTEGERS || row->kind == TL_OPTION_REALS) &&
           !(row->traits & TL_NOT_REPEATED) && strcmp(slot->group, "output") != 0;
}

static tl_status refuse_name(const tl_job *job, const char *name, tl_error *error)
{
    if (tl_job_find(job, name))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is no number that changes a slice, so it cannot be varied",
                       name);
    const char *nearest = SCAN_KEYS->name;
    for (const tl_scan_key *key = SCAN_KEYS; key < SCAN_KEYS + TL_COUNT_OF(SCAN_KEYS); key++)
        if (tl_edit_distance(name, key->name) < tl_edit_distance(name, nearest)) nearest = key->name;
    TL_EACH_SLOT(slot, job)
    {
        if (can_vary(slot) && tl_edit_distance(name, slot->row->name) < tl_edit_distance(name, nearest))
            nearest = slot->row->name;
    }
    return TL_FAIL(error, TL_ERROR_INPUT, "there is no key %s to vary; the nearest known one is %s", name,
                   nearest);
}

tl_status tl_parse_sweep_key(const tl_job *job, const char *text, tl_sweep_key *key, tl_error *error)
{
    *key = (tl_sweep_key){.index = -1};
    const size_t length = strcspn(text, "[");
    snprintf(key->name, sizeof key->name, "%.*s", (int)tl_min((int64_t)length, sizeof key->name), text);
    if (text[length]) {
        char *end = NULL;
        key->index = strtoll(text + length + 1, &end, 10);
        if (!tl_is_digit(text[length + 1]) || strcmp(end, "]") != 0)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "\"%.60s\" is neither a key, nor one with an index such as [1]", text);
    }
    for (const tl_scan_key *known = SCAN_KEYS; known < SCAN_KEYS + TL_COUNT_OF(SCAN_KEYS); known++)
        if (tl_same_option_word(known->name, key->name)) key->geometry = known;
    const tl_job_slot *slot = tl_job_find(job, key->name);
    return key->geometry || (slot && can_vary(slot)) ? TL_OK : refuse_name(job, key->name, error);
}

static tl_status check_index(const tl_sweep_key *key, int64_t count, tl_error *error)
{
    if (key->index < count) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s[%" PRId64 "] counts from 0, and %s is given only %" PRId64 " numbers", key->name,
                   key->index, key->name, count);
}

static tl_status set(tl_job *job, const char *name, const double *numbers, int64_t count, tl_error *error)
{
    char *text = tl_format_numbers(numbers, count);
    if (!text) return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
    const tl_status status = tl_job_set(job, tl_job_spell(job, name).text, text, error);
    free(text);
    return status;
}

tl_status tl_preset_sweep_key(tl_job *job, const tl_sweep_key *key, double value, tl_error *error)
{
    const tl_job_slot *slot = tl_job_find(job, key->name);
    const bool may_be_sought = slot && slot->row->other_offset;
    return key->index < 0 && (!key->geometry || may_be_sought) ? set(job, key->name, &value, 1, error)
                                                               : TL_OK;
}

tl_status tl_vary_option(tl_job *job, const tl_sweep_key *key, double value, tl_error *error)
{
    if (key->index < 0) return set(job, key->name, &value, 1, error);
    const tl_job_slot *slot = tl_job_find(job, key->name);
    const void *options = tl_member(&job->settings, slot->base);
    const int64_t count = tl_option_length(slot->row, options);
    TL_TRY(check_index(key, count, error));
    double *numbers = tl_allocate(count, sizeof *numbers, error);
    if (!numbers) return TL_ERROR_MEMORY;
    bool is_whole = true;
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = i == key->index ? value : tl_option_number(slot->row, options, i);
        is_whole = is_whole && numbers[i] != TL_UNSET && (numbers[i] != 0 || slot->row->sign != TL_POSITIVE);
    }
    const tl_status status = is_whole ? set(job, key->name, numbers, count, error)
                                      : TL_FAIL(error, TL_ERROR_INPUT, "give %s too, for its other numbers",
                                                tl_job_spell(job, key->name).text);
    free(numbers);
    return status;
}

static tl_status create_with_range(tl_scan_options options, const tl_dataset *dataset, double range,
                                   tl_scan **varied, tl_error *error)
{
    const int64_t views = options.views;
    const double *stated = options.degrees, span = stated[views - 1] - stated[0];
    if (span == 0 || range == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "neither the scan's range nor a trial's may be 0");
    /* The range takes in frames that are missing. */
    const bool has_gaps =
        dataset && dataset->data.places.of && tl_spreads_angles(&dataset->settings, &dataset->data);
    const double own =
        has_gaps ? tl_even_range(&dataset->settings) : span * (double)views / (double)(views - 1);
    double *degrees = tl_allocate(views, sizeof *degrees, error);
    if (!degrees) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < views; view++)
        degrees[view] = stated[0] + (stated[view] - stated[0]) * range / own;
    options.degrees = degrees;
    const tl_status status = tl_scan_create(&options, varied, error);
    free(degrees);
    return status;
}

tl_status tl_vary_scan(const tl_scan *scan, const tl_dataset *dataset, const tl_sweep_key *key, double value,
                       tl_scan **varied, tl_error *error)
{
    const tl_scan_key *known = key->geometry;
    TL_TRY(check_index(key, known->count, error));
    if (!scan->degrees || (known->needs_cone && !tl_scan_is_cone(scan)))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has no %s to sweep",
                       scan->degrees ? "a parallel beam" : "a scan that is made of vectors", known->name);
    tl_scan_options options = scan->options;
    options.vectors = NULL;
    if (known->offset == 0) return create_with_range(options, dataset, value, varied, error);
    double *numbers = (double *)((char *)&options + known->offset);
    for (int i = 0; i < known->count; i++)
        if (key->index < 0 || i == key->index) numbers[i] = value;
    return tl_scan_create(&options, varied, error);
}
