/* Stands in for json/ in a build without Jansson, whose volumes hold no recipe. */
#include "backend/backend.h"
#include "io/text.h"
#include "job/job.h"
#include "job/stitch.h"

char *tl_job_recipe(const tl_job *job)
{
    tl_context_warn(job->context, "%s holds no recipe, as tomolith was built without Jansson",
                    job->given.output);
    return tl_new_text(NULL, "%s", "");
}

tl_status tl_job_follow_recipe(tl_job *job, tl_error *error)
{
    (void)job;
    (void)error;
    return TL_OK;
}

tl_status tl_job_compare_with_recipe(tl_job *job, tl_error *error)
{
    return tl_job_follow_recipe(job, error);
}

tl_status tl_recipe_geometry(const char *recipe, tl_scan_options *scan, tl_grid *grid, tl_error *error)
{
    (void)recipe;
    (void)grid;
    (void)error;
    scan->views = 0;
    return TL_OK;
}
