#include "commands.h"
#include "support/flags.h"
#include "support/progress.h"
#include "support/ranks.h"
#include "support/text.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

static const cli_command COMMANDS[] = {
    {"reconstruct", "Turn a scan into a volume", run_reconstruct},
    {"centre", "Find the axis and the roll, or draw trial slices", run_centre},
    {"sweep", "Draw trial slices for the values of one option", run_sweep},
    {"calibrate", "Fit a scan's geometry to its projections", run_calibrate},
    {"gui", "Find the settings of a scan by looking, in napari", run_gui},
    {"project", "Compute the line integrals of a volume", run_project},
    {"backproject", "Apply the exact transpose of project", run_backproject},
    {"drr", "Make radiographs of a CT volume, from a list of poses", run_drr},
    {"resample", "Move an image onto another grid", run_resample},
    {"stitch", "Join volumes that overlap into one", run_stitch},
    {"register", "Find the transform that lays one image on another", run_register},
    {"sample", "Read an image at a list of points", run_sample},
    {"lerp", "Mix two arrays, or neighbours in a series", run_lerp},
    {"blend", "Add up images in a volume, each through its own projective map", run_blend},
    {"phantom", "Write a test object, or simulate its scan", run_phantom},
    {"convert", "Copy an array into another format or type", run_convert},
    {"view", "Draw three orthogonal slices of a volume", run_view},
    {"info", "Describe a scan or an array", run_info},
    {"devices", "List the devices that can compute", run_devices},
    {"probe", "Measure what a device can deliver", run_probe},
    {"bench", "Time the named workloads", run_bench},
};

static void print_help(void)
{
    puts("X-ray CT reconstruction on GPUs and CPUs.\n\nUsage: tomolith COMMAND [FLAGS]\n");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        printf("  %-13s %s\n", COMMANDS[i].name, COMMANDS[i].summary);
    puts(
        "\n\"tomolith COMMAND --help\" lists a command's flags. \"tomolith --version\" gives the version.\n\n"
        "Example:\n"
        "  tomolith phantom shepp-logan --as counts -o scan\n"
        "  tomolith reconstruct scan/scan.toml -o volume.tif --preview volume.png");
}

static tl_status dispatch(cli_run *run)
{
    if (run->argc < 1) return cli_refuse(run, "a command is missing: \"tomolith --help\" lists them");
    const char *word = run->argv[0], *names[COUNT_OF(COMMANDS) + 1] = {0};
    if (strcmp(word, "--version") == 0) {
        printf("tomolith %s\n", tl_version());
        return TL_OK;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help();
        return TL_OK;
    }
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        names[i] = COMMANDS[i].name;
        if (strcmp(word, names[i]) != 0) continue;
        run->command = &COMMANDS[i];
        return run->command->run(run);
    }
    const char *nearest = cli_nearest(word, names);
    if (nearest) return cli_refuse(run, "\"%s\" is not a command: did you mean \"%s\"?", word, nearest);
    return cli_refuse(run, "\"%s\" is not a command: \"tomolith --help\" lists them", word);
}

/* An unfinished writer removes what it wrote. */
static void release(cli_run *run)
{
    tl_writer_free(run->writer);
    tl_writer_free(run->second_writer);
    tl_projector_free(run->projector);
    tl_sampler_free(run->sampler);
    tl_stitch_free(run->stitch);
    tl_transform_free(run->transform);
    tl_scan_free(run->camera);
    tl_scan_free(run->scan);
    tl_scan_free(run->carried);
    tl_dataset_free(run->dataset);
    while (run->reader_count) tl_reader_free(run->readers[--run->reader_count]);
    while (run->block_count) free(run->blocks[--run->block_count]);
    free(run->readers);
    tl_job_free(run->job);
    tl_context_free(run->context);
    tl_inputs_free(run->inputs);
    cli_free_arguments(run->arguments);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    cli_catch_signals();
    cli_watch_json();
    argv[0] = (char[]){"tomolith"}; /* as a recipe has it */
    cli_run run = {.argc = argc - 1, .argv = (const char **)argv + 1, .started = cli_now()};
    tl_status status = tl_inputs_create(&run.inputs, &run.error);
    if (status == TL_OK) status = dispatch(&run);
    cli_end_stage(&run);
    if (status == TL_OK) cli_print_warnings(&run);
    if (status == TL_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = cli_fail(&run, TL_ERROR_OUTPUT, "cannot write to standard output: %s", strerror(errno));
    if (status != TL_OK)
        cli_print(stderr, "tomolith: %s%s", run.mpi ? cli_format("rank %d: ", run.place.rank).text : "",
                  status == TL_CANCELLED ? "interrupted" : run.error.message);
    release(&run);
    int exit_status = status == TL_ERROR_INPUT ? 2 : status != TL_OK;
    cli_leave_ranks(&run, exit_status);
    return exit_status;
}
