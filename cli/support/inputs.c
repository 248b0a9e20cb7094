#include "support/inputs.h"

tl_status cli_open_reader(cli_run *run, const char *path, const tl_reader_options *options,
                          tl_reader **reader)
{
    TRY(tl_reader_open(path, options, reader, &run->error));
    const tl_status status = tl_inputs_add_reader(run->inputs, *reader, &run->error);
    if (status == TL_OK) return TL_OK;
    tl_reader_free(*reader);
    *reader = NULL;
    return status;
}

tl_status cli_open_dataset(cli_run *run, const char *path, const tl_dataset_options *options,
                           tl_dataset **dataset)
{
    TRY(tl_dataset_open(path, options, dataset, &run->error));
    const tl_status status = *dataset ? tl_inputs_add_dataset(run->inputs, *dataset, &run->error) : TL_OK;
    if (status == TL_OK) return TL_OK;
    tl_dataset_free(*dataset);
    *dataset = NULL;
    return status;
}

tl_status cli_note_input(cli_run *run, const char *path)
{
    return tl_inputs_add_file(run->inputs, path, &run->error);
}

tl_status cli_note_scan_file(cli_run *run, const char *path)
{
    return tl_inputs_add_scan_file(run->inputs, path, &run->error);
}
