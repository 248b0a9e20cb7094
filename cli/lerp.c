/* It streams slabs of slices, and reads only the arrays that it mixes. */
#include "commands.h"
#include "interpolation.h"
#include "support/arrays.h"
#include "support/progress.h"
#include "support/report.h"

#include <inttypes.h>
#include <math.h>

typedef struct mixing {
    double at;
    const char *weights_file;
    int type;
    tl_reader *weights_reader;
    int64_t files, items;
    int64_t first_item, item_count;   /* those that are read */
    tl_file_info item;                /* with a type that holds every one */
    tl_array series, weights, output; /* a slab of each */
} mixing;

static tl_status parse(cli_run *run, mixing *work)
{
    const cli_flag flags[] = {
        {"at", "T", "Where to read: 0 is the first array, 1 the second, and so on", .reals = &work->at},
        {"at-each", "FILE", "An array that gives T for each element", .text = &work->weights_file},
        {"type", "TYPE", "The output's type (default: the inputs'); integers round and saturate",
         .choice = &work->type, .choices = cli_type_names()},
    };
    cli_usage usage = {.operand = "A B [C...]",
                       .many_operands = true,
                       .details = "One file alone is a series of its frames. The ends are exact.",
                       .example = "tomolith lerp inhale.nii.gz exhale.nii.gz --at 0.25 -o between.nii.gz",
                       .flags = flags,
                       .flag_count = COUNT_OF(flags),
                       .shared = CLI_OUTPUT | CLI_RAW | CLI_DEVICE | CLI_THREADS | CLI_JSON | CLI_QUIET};
    TRY(cli_parse(run, &usage));
    if ((work->at == TL_UNSET) == !work->weights_file)
        return cli_refuse(run, "lerp needs either --at or --at-each");
    /* One pass over memory is quicker than the copy to a GPU. */
    if (!run->device || strcmp(run->device, "auto") == 0) run->device = "cpu";
    return TL_OK;
}

static tl_status check_like_item(cli_run *run, const mixing *work, const char *path, const tl_file_info *info)
{
    const tl_space ours = space_of(&work->item), theirs = space_of(info);
    if (memcmp(ours.size, theirs.size, sizeof ours.size) != 0)
        return cli_refuse(run, "the shape of %s is %s, but the arrays of %s are %s", path,
                          cli_shape_text(info->shape).text, run->operand,
                          cli_shape_text(work->item.shape).text);
    if (info->channels != work->item.channels)
        return cli_refuse(run, "%s has %d channels, but %s has %d", path, (int)info->channels, run->operand,
                          (int)work->item.channels);
    if (info->has_grid && work->item.has_grid && !is_same_space(&ours, &theirs))
        return cli_refuse(
            run, "%s and %s lie on different grids: \"tomolith resample --like\" moves one onto the other",
            run->operand, path);
    return TL_OK;
}

static tl_status open_series(cli_run *run, mixing *work)
{
    int64_t files = 1;
    while (run->more_operands && run->more_operands[files - 1]) files++;
    work->files = work->items = files;
    for (int64_t i = 0; i < files; i++) {
        const char *path = i ? run->more_operands[i - 1] : run->operand;
        tl_reader *reader = NULL;
        TRY(cli_open_reader(run, path, &reader));
        tl_file_info info = cli_describe(reader);
        if (i == 0) work->item = info;
        TRY(check_like_item(run, work, path, &info));
        if (info.type == work->item.type) continue;
        bool fits = (tl_type_size(info.type) < 4 || info.type == TL_FLOAT32) &&
                    (tl_type_size(work->item.type) < 4 || work->item.type == TL_FLOAT32);
        work->item.type = fits ? TL_FLOAT32 : TL_FLOAT64;
    }
    if (files > 1) return TL_OK;
    work->items = work->item.shape[0];
    work->item.shape[0] = 1;
    work->item.axes = 2;
    if (work->items > 1) return TL_OK;
    return cli_refuse(run, "%s has only one frame: lerp needs a second file, or a series", run->operand);
}

static tl_status choose_items(cli_run *run, mixing *work)
{
    double last = (double)work->items - 1;
    work->item_count = work->items;
    if (work->weights_file) {
        TRY(cli_open_reader(run, work->weights_file, &work->weights_reader));
        tl_file_info info = cli_describe(work->weights_reader);
        return check_like_item(run, work, work->weights_file, &info);
    }
    if (work->at < 0 || work->at > last)
        cli_warn("%g is not from 0 to %g, so the result is extrapolated", work->at, last);
    work->first_item = (int64_t)fmin(fmax(work->at, 0), last - 1);
    work->item_count = 2;
    return TL_OK;
}

/* The one frame of a series of frames lies where it was read. */
static tl_status open_output(cli_run *run, mixing *work)
{
    tl_file_info *item = &work->item;
    for (int i = 0; i < 3 && work->files == 1 && !work->weights_file; i++)
        item->placement.rows[i][3] += item->placement.rows[i][2] * work->at;
    tl_type type = work->type == CLI_NOT_GIVEN ? item->type : (tl_type)work->type;
    work->type = (int)type;
    tl_writer_options described = described_like(item);
    tl_value_range range = tl_value_range_empty();
    for (int64_t i = 0; i < work->files; i++) TRY(cli_widen_range(run, run->readers[i], type, &range));
    if (!work->weights_file) range.overshoot = fmax(fmax(-work->at, work->at - (double)work->items + 1), 0);
    described.range = &range;
    drop_label_unit(&described.values);
    TRY(cli_open_writer(run, type, item->shape, described));
    type = tl_writer_input_type(run->writer, item->type);
    int64_t shape[3] = {item->shape[0], item->shape[1], item->shape[2] * item->channels * work->item_count};
    shape[0] = cli_batch_frames(item->type, shape);
    TRY(cli_check_memory(run, cli_array_bytes(item->type, shape), "a slice of every array"));
    shape[2] = item->shape[2];
    TRY(cli_allocate_channels(run, type, shape, item->channels, &work->output));
    if (work->weights_file)
        TRY(cli_allocate_channels(run, TL_FLOAT32, shape, item->channels, &work->weights));
    shape[0] *= work->item_count;
    return cli_allocate_channels(run, item->type, shape, item->channels, &work->series);
}

static tl_status mix_slab(cli_run *run, const mixing *work, int64_t first, const tl_array *output)
{
    const int64_t slices = output->shape[0];
    for (int64_t i = 0; i < work->item_count; i++) {
        int64_t item = work->first_item + i;
        tl_array into = cli_frames(&work->series, i * slices, slices);
        TRY(tl_reader_read(run->readers[work->files > 1 ? item : 0],
                           (int64_t[]){work->files > 1 ? first : item, 0, 0}, &into, &run->error));
    }
    tl_array series = {work->series.data, work->series.type,  TL_HOST,
                       output->axes + 1,  {work->item_count}, {slices * output->strides[0]}};
    memcpy(series.shape + 1, output->shape, (size_t)output->axes * sizeof *series.shape);
    memcpy(series.strides + 1, output->strides, (size_t)output->axes * sizeof *series.strides);
    if (!work->weights_file)
        return tl_lerp_series(run->context, &series, work->at - (double)work->first_item, NULL, output,
                              &run->error);
    tl_array weights = cli_frames(&work->weights, 0, slices);
    TRY(tl_reader_read(work->weights_reader, (int64_t[]){first, 0, 0}, &weights, &run->error));
    return tl_lerp_series(run->context, &series, 0, &weights, output, &run->error);
}

tl_status run_lerp(cli_run *run)
{
    mixing *work = &(mixing){.at = TL_UNSET, .type = CLI_NOT_GIVEN};
    TRY(parse(run, work));
    TRY(open_series(run, work));
    TRY(choose_items(run, work));
    TRY(open_output(run, work));
    TRY(cli_open_context(run));
    const int64_t slices = work->item.shape[0];
    cli_begin_stage(run, "Mixing");
    for (int64_t first = 0; first < slices; first += work->output.shape[0]) {
        tl_array output = cli_frames(&work->output, 0, slices - first);
        TRY(mix_slab(run, work, first, &output));
        TRY(tl_writer_append(run->writer, &output, &run->error));
        if (!cli_progress(run, (double)(first + output.shape[0]) / (double)slices)) return TL_CANCELLED;
    }
    cli_end_stage(run);
    TRY(tl_writer_finish(run->writer, &run->error));
    const char *type = tl_type_name((tl_type)work->type);
    if (cli_wants_summary(run))
        cli_row(stderr, "Wrote", "%s: %s %s", run->output, cli_shape_text(work->item.shape).text, type);
    return cli_print_json(run,
                          json_pack("{s:I, s:o, s:s, s:{s:f}, s:o}", "arrays", (json_int_t)work->items,
                                    "shape", cli_shape_json(work->item.shape), "type", type, "seconds",
                                    "total", cli_now() - run->started, "output", cli_string(run->output)));
}
