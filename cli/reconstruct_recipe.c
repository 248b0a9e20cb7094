#include "reconstruct_recipe.h"

#include "reconstruct_summary.h"

#include <math.h>

/* At up to 25 bytes each, they stay within the room that a recipe has. */
enum { MOST_NUMBERS = 40000, VIEW_NUMBERS = 12 };

static json_t *numbers_json(const double *numbers, int64_t count)
{
    if (count > MOST_NUMBERS) return json_null();
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++) json_array_append_new(list, json_real(numbers[i]));
    return list;
}

static json_t *angles_json(const double *degrees, int64_t views)
{
    double step = views > 1 ? (degrees[views - 1] - degrees[0]) / (double)(views - 1) : 0;
    for (int64_t view = 0; view < views; view++)
        if (fabs(degrees[0] + (double)view * step - degrees[view]) > 1e-9)
            return json_pack("{s:o}", "list", numbers_json(degrees, views));
    return json_pack("{s:f, s:f}", "start", degrees[0], "range", step * (double)views);
}

static void add_views(json_t *described, const tl_scan *scan)
{
    tl_scan_options given = tl_scan_defaults();
    tl_scan_describe(scan, &given);
    if (given.degrees)
        json_object_set_new(described, "angles", angles_json(given.degrees, given.views));
    else
        json_object_set_new(described, "vectors", numbers_json(given.vectors, given.views * VIEW_NUMBERS));
}

char *compose_recipe(const cli_run *run, const reconstruct_job *job)
{
    json_t *command = json_pack("[s]", "tomolith");
    for (int i = 0; i < run->argc; i++)
        if (strcmp(run->argv[i], "--resume") != 0) json_array_append_new(command, cli_string(run->argv[i]));
    json_t *recipe = json_pack("{s:s, s:o, s:o}", "version", tl_version(), "command", command, "input",
                               cli_string(run->operand));
    json_object_update_new(recipe, describe_reconstruction(run, job));
    /* The header is written before these are known. */
    const char *const outcomes[] = {"seconds",        "peak_memory",     "kernel",  "slabs",
                                    "resumed_slices", "repaired_pixels", "outliers"};
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) json_object_del(recipe, outcomes[i]);
    json_object_del(json_object_get(recipe, "found"), "seconds"); /* so that equal jobs give equal files */
    add_views(json_object_get(recipe, "scan"), job->data.scan);
    return cli_json_text(recipe, JSON_COMPACT);
}
