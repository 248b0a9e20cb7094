#include "support/write_behind.h"

static void *append(void *argument)
{
    cli_write_behind *self = argument;
    self->status = tl_writer_append(self->writer, &self->frames, &self->error);
    return NULL;
}

tl_status cli_append_behind(cli_run *run, cli_write_behind *behind, tl_writer *writer, const tl_array *frames)
{
    TRY(cli_catch_up(run, behind, TL_OK));
    behind->writer = writer;
    behind->frames = *frames;
    behind->busy = pthread_create(&behind->thread, NULL, append, behind) == 0;
    if (!behind->busy) append(behind);
    return TL_OK;
}

tl_status cli_catch_up(cli_run *run, cli_write_behind *behind, tl_status status)
{
    if (behind->busy) pthread_join(behind->thread, NULL);
    behind->busy = false;
    if (status != TL_OK || behind->status == TL_OK) return status;
    run->error = behind->error;
    return behind->status;
}
