#include "commands.h"
#include "reconstruct_output.h"
#include "reconstruct_solver.h"
#include "reconstruct_summary.h"
#include "support/arrays.h"
#include "support/inputs.h"
#include "support/model.h"
#include "support/ranks.h"
#include "support/scan_flags.h"

#include <stdlib.h>

static tl_status declare_parts(cli_run *run, reconstruct_job *job)
{
    for (int i = 0; RECONSTRUCT_PARTS[i]; i++) {
        job->states[i] = calloc(1, RECONSTRUCT_PARTS[i]->state_size + 1);
        if (!job->states[i]) return cli_fail(run, TL_ERROR_MEMORY, "there is not enough memory");
        if (RECONSTRUCT_PARTS[i]->declare) RECONSTRUCT_PARTS[i]->declare(job, job->states[i]);
    }
    return TL_OK;
}

static tl_status parse(cli_run *run, reconstruct_job *job)
{
    tl_grid *grid = &job->region.grid;
    int precision = (int)job->options.precision;
    cli_scan_texts texts = {0};
    cli_flag flags[] = {
        [CLI_SCAN_FLAG_COUNT] = {"method", "NAME",
                                 "fbp (default; FDK for a cone), sirt, sart, cgls, mlem, osem or tv",
                                 .choice = &job->method, .choices = METHOD_NAMES},
        {"size", "X,Y,Z", "Voxels along each axis", .integers = grid->size, .count = 3, .least = 1},
        {"voxel", "X,Y,Z", "Voxel size in mm, or one number for cubes; without --size, the extent stays",
         .reals = grid->voxel, .count = 3, .positive = true},
        {"centre", "X,Y,Z", "The volume's centre, in mm", .reals = grid->centre, .count = 3},
        {"slices", "A:B", "Only slices A to B - 1 of the volume", .range = job->region.slices},
        {"preview", "PNG", "Also write a picture of three slices", .text = &job->preview},
        {"resume", NULL, "Go on from where an interrupted run of this command stopped", .set = &job->resume},
        {"precision", "NAME", "exact (default), or texture for a GPU's texture unit", .choice = &precision,
         .choices = CLI_PRECISION_NAMES},
    };
    cli_scan_flags(&texts, &job->input, flags);
    add_reconstruct_flags(job, flags, COUNT_OF(flags));
    TRY(declare_parts(run, job));
    const cli_usage usage = {
        .operand = "INPUT",
        .details =
            "INPUT is a scan file, a scanner's file or folder, a Data Exchange or NeXus file, or\n"
            "projections: an array, a folder of images or a quoted pattern. OUT ends in .npy,\n"
            ".tif, .h5 or .raw; slice_####.tif makes a series. By default it holds attenuation per mm.",
        .example = "tomolith reconstruct scan.toml -o volume.tif --filter hann --preview volume.png",
        .flags = job->flags,
        .flag_count = job->flag_count,
        .shared = CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET,
    };
    TRY(cli_parse(run, &usage));
    TRY(cli_scan_options(run, &texts, &job->input));
    job->options.precision = (tl_precision)precision;
    for (int i = 0; RECONSTRUCT_PARTS[i]; i++)
        if (RECONSTRUCT_PARTS[i]->settle) TRY(RECONSTRUCT_PARTS[i]->settle(run, job, job->states[i]));
    return TL_OK;
}

/* Everything that can be refused in a moment. */
static tl_status prepare(cli_run *run, reconstruct_job *job)
{
    TRY(cli_open_dataset(run, run->operand, &job->input, &job->dataset));
    tl_dataset_describe(job->dataset, &job->data);
    TRY(cli_open_context(run));
    for (int i = 0; RECONSTRUCT_PARTS[i]; i++)
        if (RECONSTRUCT_PARTS[i]->plan) TRY(RECONSTRUCT_PARTS[i]->plan(run, job, job->states[i]));
    job->grid = job->data.grid;
    TRY(cli_apply_region(run, &job->region, &job->grid));
    return run->place.rank == 0 ? check_output(run, job) : TL_OK;
}

static tl_status solve_whole(cli_run *run, reconstruct_job *job)
{
    const int64_t shape[3] = {job->grid.size[2], job->grid.size[1], job->grid.size[0]};
    TRY(cli_check_memory(run, cli_array_bytes(TL_FLOAT32, shape), "the volume"));
    TRY(cli_allocate(run, TL_FLOAT32, shape, &job->volume));
    TRY(solve_iteratively(run, job));
    TRY(write_output(run, job, &job->volume));
    return finish_iterations(run, job);
}

static tl_status reconstruct(cli_run *run, reconstruct_job *job)
{
    TRY(parse(run, job));
    TRY(cli_join_ranks(run));
    if (run->mpi && job->method) return cli_refuse(run, "only --method fbp can be shared between ranks");
    TRY(prepare(run, job));
    job->start_seconds = cli_now() - run->started;
    TRY(job->method ? solve_whole(run, job) : reconstruct_to_output(run, job));
    return run->place.rank == 0 ? summarise_reconstruction(run, job) : TL_OK;
}

tl_status run_reconstruct(cli_run *run)
{
    reconstruct_job job = {
        .data = tl_dataset_info_defaults(),
        .options = tl_reconstruct_defaults(),
        .report = tl_report_defaults(),
        .input = tl_dataset_defaults(),
        .region = {.grid = tl_grid_defaults()},
    };
    tl_status status = reconstruct(run, &job);
    for (int i = 0; i < MOST_RECONSTRUCT_PARTS; i++) {
        if (job.states[i] && RECONSTRUCT_PARTS[i]->release) RECONSTRUCT_PARTS[i]->release(job.states[i]);
        free(job.states[i]);
    }

    tl_dataset_free(job.dataset);
    free(job.volume.data);
    return status;
}
