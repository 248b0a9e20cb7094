/* The state of one run of one command. main() frees it, and prints the sentence of a run that fails. */
#pragma once

#include "mpi/module.h"

#include <stdio.h>
#include <tomolith/tomolith.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        tl_status tried_ = (call);                                                                           \
        if (tried_ != TL_OK) return tried_;                                                                  \
    } while (0)

enum { CLI_MOST_BLOCKS = 8 };

typedef struct cli_run cli_run;

typedef struct cli_command {
    const char *name, *summary;
    tl_status (*run)(cli_run *run);
} cli_command;

struct cli_run {
    const cli_command *command;
    int argc;
    const char **argv; /* from the command's name on */
    struct cli_arguments *arguments;

    /* What cli_parse found: the one argument that is not a flag, and the flags that commands share. */
    const char *operand, *output, *device;
    const char *
        *more_operands; /* where a command takes many: those after the first, and then NULL; or NULL */
    int64_t threads, memory;
    bool json, quiet, force;
    tl_reader_options raw;
    const char *subject; /* which of several inputs the warnings are about; or NULL */

    const cli_mpi *mpi; /* after cli_join_ranks, if there are several; or NULL */
    cli_mpi_place place;
    char rank_device[32];

    /* What the command has opened or allocated, all of which lasts as long as the run. */
    tl_job *job;         /* of a command that takes a job's options */
    tl_context *context; /* after cli_open_context */
    tl_inputs *inputs;   /* all that has been opened or noted */
    tl_dataset *dataset;
    tl_reader **readers; /* in the order of their opening, with room for one to each argument */
    tl_writer *writer, *second_writer;
    tl_scan *camera, *scan, *carried; /* before its poses, as it is used, and in the volume's own axes */
    tl_projector *projector;
    tl_sampler *sampler;
    tl_transform *transform;
    tl_stitch *stitch;
    void *blocks[CLI_MOST_BLOCKS];
    int reader_count, block_count;

    tl_device_info opened; /* the context's device */
    tl_error error;
    double started;
    struct {
        const char *name;
        char note[32];         /* shown after the bar */
        double started, drawn; /* `drawn` is 0 while no bar is on the screen */
    } stage;
};

__attribute__((format(printf, 2, 3))) void cli_set_message(cli_run *run, const char *format, ...);

/* Macros, so that analysers see which status comes back. cli_refuse is for bad usage and bad input. */
#define cli_fail(run, status, ...) (cli_set_message(run, __VA_ARGS__), status)
#define cli_refuse(run, ...) cli_fail(run, TL_ERROR_INPUT, __VA_ARGS__)

/* Puts "`subject`: " before the sentence of a call that failed. Returns `status`. */
tl_status cli_blame(cli_run *run, tl_status status, const char *subject);

/* Opens the device that --device, --threads and --memory describe, unless it is open. */
tl_status cli_open_context(cli_run *run);

static inline bool cli_is_on_gpu(const cli_run *run) { return strncmp(run->opened.name, "cuda", 4) == 0; }

/* Prints the warnings that the context holds. */
void cli_print_warnings(cli_run *run);

/* Seconds since some fixed moment. */
double cli_now(void);
