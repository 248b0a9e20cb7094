#include "commands.h"
#include "reconstruct_batch.h"
#include "reconstruct_summary.h"
#include "support/flags.h"
#include "support/progress.h"
#include "support/ranks.h"
#include "support/report.h"

#include <inttypes.h>

static bool meet(void *run) { return cli_meet_ranks(run); }

static bool show_iteration(void *user, const tl_solve_report *so_far)
{
    cli_run *run = user;
    if (so_far->iterations == so_far->resumed_iterations + 1) cli_begin_stage(run, "Iterating");
    snprintf(run->stage.note, sizeof run->stage.note, "residual %.3e  ", so_far->residual);
    return true;
}

static tl_status plan(cli_run *run)
{
    tl_job_data data = tl_job_data_defaults();
    data.input = run->operand;
    data.output = run->output;
    data.command = run->argv - 1;
    data.progress = cli_progress;
    data.monitor = show_iteration;
    data.meet = meet;
    data.progress_user = data.monitor_user = data.meet_user = run;
    data.part = run->place.rank;
    data.parts = run->mpi ? run->place.ranks : 1;
    TRY(tl_job_set(run->job, "--overwrite", run->force ? "true" : "false", &run->error));
    run->stage.name = "Fitting"; /* a bar appears only if there is something to fit */
    run->stage.started = cli_now();
    const tl_status status = tl_job_plan(run->job, run->context, &data, &run->error);
    cli_end_stage(run);
    return status;
}

static tl_status reconstruct(cli_run *run, json_t **summary)
{
    TRY(plan(run));
    cli_print_warnings(run);
    tl_job_info job = tl_job_info_defaults();
    tl_job_describe(run->job, &job);
    cli_begin_stage(run, job.solver ? "Preparing" : "Reconstructing");
    const tl_status status = tl_job_run(run->job, NULL, &run->error);
    cli_end_stage(run);
    if (status == TL_CANCELLED && job.solver && job.solver->iterations > 0)
        cli_warn("iteration %" PRId64 " is kept in %s: add --resume to go on from it", job.solver->iterations,
                 job.checkpoint);
    TRY(status);
    if (run->place.rank == 0) *summary = summarise_reconstruction(run, &job);
    return TL_OK;
}

tl_status run_reconstruct(cli_run *run)
{
    TRY(tl_job_create(&run->job, &run->error));
    const cli_usage usage = {
        .operand = "INPUT [INPUT...]",
        .many_operands = true,
        .details =
            "INPUT is a scan file, a scanner's file or folder, a Data Exchange or NeXus file, or\n"
            "projections: an array, a folder of images or a quoted pattern. It may also be a volume\n"
            "that reconstruct wrote, whose run is then repeated. OUT ends in .npy, .tif, .h5 or .raw;\n"
            "slice_####.tif makes a series. By default it holds attenuation per mm.\n\n"
            "Several inputs take the same flags, in which {name} stands for each one's name and {folder}\n"
            "for its folder's, as in -o 'volumes/{name}.tif'. The rest go on past one that fails.",
        .example = "tomolith reconstruct scan.toml -o volume.tif --filter hann --preview volume.png",
        .shared = CLI_OUTPUT | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET,
        .job = run->job,
    };
    TRY(cli_parse(run, &usage));
    TRY(cli_join_ranks(run));
    TRY(cli_open_context(run));
    if (is_batch(run)) return reconstruct_batch(run, reconstruct);
    json_t *summary = NULL;
    TRY(reconstruct(run, &summary));
    return run->place.rank == 0 ? cli_print_json(run, summary) : TL_OK;
}
