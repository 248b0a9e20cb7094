#include "commands.h"
#include "support/flags.h"
#include "support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const char START[] =
    "import sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n" /* not the working one */
    "try: from tomolith._napari.command import main\n"
    "except ImportError as cause: sys.exit(f'tomolith: gui needs napari, so: pip install "
    "\"tomolith[napari]\" ({cause})')\n"
    "main(int(sys.argv[1]), sys.argv[2:])";

/* The window is Python's. The package's own script names its interpreter. */
tl_status run_gui(cli_run *run)
{
    TRY(tl_job_create(&run->job, &run->error));
    const cli_usage usage = {
        .operand = "INPUT",
        .operand_is_optional = true,
        .details = "INPUT and the flags are those of reconstruct. It needs: pip install \"tomolith[napari]\"",
        .example = "tomolith gui scan.toml",
        .shared = CLI_DEVICE | CLI_THREADS | CLI_MEMORY,
        .job = run->job,
        .without_group = "output",
    };
    TRY(cli_parse(run, &usage));
    const char *named = getenv("TOMOLITH_PYTHON"), *python = named && *named ? named : "python3";
    const cli_text memory = cli_format("%" PRId64, run->memory);
    const char *start[] = {python, "-c", START, memory.text};
    const char **words = (const char **)calloc(COUNT_OF(start) + (size_t)run->argc, sizeof *words);
    if (!words) return cli_fail(run, TL_ERROR_MEMORY, "there is not enough memory");
    for (size_t i = 0; i < COUNT_OF(start); i++) words[i] = start[i];
    for (int i = 1; i < run->argc; i++) words[COUNT_OF(start) + (size_t)i - 1] = run->argv[i];
    execvp(python, (char *const *)words);
    const tl_status status =
        cli_fail(run, TL_ERROR_OUTPUT, "gui cannot start %s: %s", python, strerror(errno));
    free((void *)words);
    return status;
}
