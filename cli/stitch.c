#include "commands.h"
#include "interpolation.h"
#include "support/arrays.h"
#include "support/progress.h"
#include "support/report.h"

typedef struct stitching {
    double step[3];
    bool no_registration;
    int interpolation, type;
    tl_stitch_part parts[TL_MAX_STITCHED];
    int64_t count;
    tl_stitch_info info;
} stitching;

static tl_status parse(cli_run *run, stitching *work)
{
    const cli_flag flags[] = {
        {"step", "X,Y,Z", "Millimetres from each volume to the next, which are added to their places",
         .reals = work->step, .count = 3},
        {"no-registration", NULL, "Blend the volumes where they are placed", .set = &work->no_registration},
        {"interpolation", "NAME", "cubic (default), linear or nearest", .choice = &work->interpolation,
         .choices = INTERPOLATION_NAMES},
        {"type", "TYPE", "The output's type, such as float32; integers get a scale if they need one",
         .choice = &work->type, .choices = cli_type_names()},
    };
    const cli_usage usage = {
        .operand = "VOLUME",
        .many_operands = true,
        .details =
            "The first volume stays, and each other is moved onto a neighbour that it overlaps. Volumes\n"
            "that all have the same place are a stack in their order, whose overlaps are searched for.",
        .example = "tomolith stitch bottom.tif middle.tif top.tif -o whole.tif",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
        .shared = CLI_OUTPUT | CLI_RAW | CLI_DEVICE | CLI_THREADS | CLI_MEMORY | CLI_JSON | CLI_QUIET};
    return cli_parse(run, &usage);
}

static tl_status open_parts(cli_run *run, stitching *work)
{
    for (const char *path = run->operand; path;
         path = run->more_operands ? run->more_operands[work->count - 1] : NULL) {
        if (work->count == TL_MAX_STITCHED)
            return cli_refuse(run, "stitch takes at most %d volumes", TL_MAX_STITCHED);
        tl_stitch_part *part = &work->parts[work->count];
        *part = tl_stitch_part_defaults();
        part->name = path;
        for (int i = 0; i < 3; i++) part->shift[i] = (double)work->count * work->step[i];
        TRY(cli_open_reader(run, path, &part->reader));
        work->count++;
    }
    return TL_OK;
}

static tl_status open_output(cli_run *run, stitching *work)
{
    const tl_stitch_info *info = &work->info;
    if (work->type == CLI_NOT_GIVEN) work->type = (int)info->type;
    tl_value_range range = tl_value_range_empty();
    for (int64_t i = 0; i < work->count; i++)
        TRY(cli_widen_range(run, work->parts[i].reader, (tl_type)work->type, &range));
    if (work->interpolation == TL_INTERPOLATION_CUBIC) range.overshoot = CUBIC_OVERSHOOT;
    tl_writer_options options = tl_writer_defaults();
    options.placement = info->has_grid ? &info->output.placement : NULL;
    options.values.unit = info->unit;
    options.range = &range;
    const int64_t *size = info->output.size;
    return cli_open_writer(run, (tl_type)work->type, (int64_t[]){size[2], size[1], size[0]}, options);
}

static tl_status summarise(cli_run *run, const stitching *work)
{
    json_t *summary = cli_parsed(tl_stitch_json(run->stitch));
    const char *type = tl_type_name((tl_type)work->type);
    if (cli_wants_summary(run)) {
        cli_print_joints(stderr, json_object_get(summary, "parts"));
        cli_row(stderr, "Grid", "%s voxels, as %s", cli_shape_text(work->info.output.size).text, type);
        cli_row(stderr, "Device", "%s: %s", run->opened.name, run->opened.description);
        cli_row(stderr, "Time", "%s", cli_seconds(cli_now() - run->started).text);
        cli_row(stderr, "Wrote", "%s", run->output);
    }
    json_object_update_new(summary, json_pack("{s:s, s:o, s:f, s:o}", "type", type, "device",
                                              cli_device_json(&run->opened), "seconds",
                                              cli_now() - run->started, "output", cli_string(run->output)));
    return cli_print_json(run, summary);
}

tl_status run_stitch(cli_run *run)
{
    stitching *work = &(stitching){.interpolation = TL_INTERPOLATION_CUBIC, .type = CLI_NOT_GIVEN};
    TRY(parse(run, work));
    TRY(open_parts(run, work));
    TRY(cli_check_output(run, run->output, NULL));
    TRY(cli_open_context(run));
    tl_stitch_options options = tl_stitch_defaults();
    options.registration = !work->no_registration;
    options.interpolation = (tl_interpolation)work->interpolation;
    options.progress = cli_progress;
    options.progress_user = run;
    cli_begin_stage(run, "Registering");
    TRY(tl_stitch_create(run->context, work->parts, work->count, &options, &run->stitch, &run->error));
    cli_end_stage(run);
    work->info = tl_stitch_info_defaults();
    tl_stitch_describe(run->stitch, &work->info);
    TRY(open_output(run, work));
    cli_begin_stage(run, "Blending");
    TRY(tl_stitch_to_file(run->stitch, run->writer, cli_progress, run, &run->error));
    cli_end_stage(run);
    TRY(tl_writer_finish(run->writer, &run->error));
    return summarise(run, work);
}
