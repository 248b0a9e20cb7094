/* Appends frames to a file on another thread, while the next are made. */
#pragma once

#include "support/run.h"

#include <pthread.h>

/* It starts zeroed. */
typedef struct cli_write_behind {
    pthread_t thread;
    bool busy;
    tl_writer *writer;
    tl_array frames;
    tl_status status;
    tl_error error;
} cli_write_behind;

/* Waits for the earlier frames. Leave these as they are until the next call of either function. */
tl_status cli_append_behind(cli_run *run, cli_write_behind *behind, tl_writer *writer,
                            const tl_array *frames);

/* Waits until all are written. An earlier failure, in `status`, comes before the writing's own. */
tl_status cli_catch_up(cli_run *run, cli_write_behind *behind, tl_status status);
