/* Fails each allocation, read and write of the command in turn: test_command_faults [PATTERN OF COMMANDS]
 * The linker makes this the program's start, and leaves the command's own as __real_main. */
#include "robustness/trials.h"
#include "support/scratch.h"

#include <signal.h>
#include <stdio.h>

int __real_main(int argc, char **argv);

static tl_status run_command(job_run *run)
{
    char line[400], *words[40], *rest = NULL, printed[1 << 14] = "";
    int count = 0;
    snprintf(line, sizeof line, "tomolith %s", run->job->name);
    for (char *text = line; (words[count] = strtok_r(text, " ", &rest)); text = NULL) count++;
    FILE *const streams[] = {stdout, stderr};
    stdout = fmemopen(printed, sizeof printed - 1, "w");
    stderr = fmemopen(run->error.message, sizeof run->error.message - 1, "w");
    const int exit_status = __real_main(count, words);
    fclose(stdout);
    fclose(stderr);
    stdout = streams[0];
    stderr = streams[1];
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    /* Reports hold times, so only their lines are counted. */
    double lines = 0;
    for (const char *c = printed; *c; c++) lines += *c == '\n';
    keep_numbers(run, &lines, 1);
    return exit_status == 0 ? TL_OK : exit_status == 2 ? TL_ERROR_INPUT : TL_ERROR_OUTPUT;
}

#define COMMAND(line)                                                                                        \
    {                                                                                                        \
        .name = (line), .run = run_command                                                                   \
    }
#define ON_CPU " --device cpu --threads 2 --force --quiet"

static const job COMMANDS[] = {
    COMMAND("reconstruct in/exchange.h5 --size 8 --axis-column 15.5 -o out/volume.nrrd --json" ON_CPU),
    COMMAND("reconstruct in/exchange.h5 --size 4 --axis-column 15.5 --method cgls --iterations 1 -o "
            "out/volume.npy" ON_CPU),
    COMMAND("reconstruct in/exchange.h5 --size 4 --axis-column 15.5 -o out/{name}.nrrd --json" ON_CPU),
    COMMAND("centre in/exchange.h5 --json" ON_CPU),
    COMMAND("project in/volume.nii --scan in/geometry.toml -o out/projections.npy" ON_CPU),
    COMMAND("drr in/volume.nii --poses in/poses.csv --detector 8,6 -o out/drr_##.png" ON_CPU),
    COMMAND("resample in/volume.nii --voxel 2 --transform in/transform.tfm -o out/volume.mha" ON_CPU),
    COMMAND(
        "sample in/volume.nii --points in/points.csv --gradients out/slopes.csv -o out/values.csv" ON_CPU),
    COMMAND("stitch in/lower.nrrd in/upper.nrrd -o out/volume.nrrd --json" ON_CPU),
    COMMAND("register in/lower.nrrd --to in/lower.nrrd -o out/motion.tfm --resampled out/volume.npy "
            "--json" ON_CPU),
    COMMAND("lerp in/volume.nii in/volume.tif --at 0.3 -o out/volume.npy" ON_CPU),
    COMMAND("phantom ball --as counts --size 4 --views 2 -o out/scan --threads 2 --force --quiet"),
    COMMAND("convert in/dicom -o out/volume.nii --force --json"),
    COMMAND("convert in/volume.nii --type int8 -o out/volume.nrrd --force --json"),
    COMMAND("reconstruct in/exchange.h5 --size 4 --axis-column 15.5 --type uint16 -o out/volume.nrrd" ON_CPU),
    COMMAND("view in/volume.tif -o out/volume.png --force"),
    COMMAND("info in/nikon -o out/scan.toml --force --json"),
    {0},
};

int __wrap_main(int argc, char **argv)
{
    begin_trials();
    const int failures = try_all_faults(COMMANDS, "cpu", argc > 1 ? argv[1] : "*");
    return leave_scratch(NULL) || failures;
}
