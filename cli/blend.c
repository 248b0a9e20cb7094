#include "commands.h"
#include "interpolation.h"
#include "support/arrays.h"
#include "support/progress.h"
#include "support/report.h"

#include <inttypes.h>
#include <math.h>

typedef struct blending {
    const char *maps_file, *weights_file;
    int64_t size[3];
    int precision;
    tl_reader *reader;
    tl_array images, maps, weights, volume;
} blending;

static tl_status parse(cli_run *run, blending *work)
{
    const cli_flag flags[] = {
        {"maps", "FILE", "A 3 x 4 matrix for each image, from a voxel's index to a pixel's",
         .text = &work->maps_file},
        {"weights", "FILE", "A number for each image (default 1)", .text = &work->weights_file},
        {"size", "X,Y,Z", "The volume's number of voxels", .integers = work->size, .count = 3, .least = 1},
        {"precision", "NAME", "exact (default), or texture on a GPU", .choice = &work->precision,
         .choices = CLI_PRECISION_NAMES},
    };
    cli_usage usage = {.operand = "IMAGES",
                       .details = "Maps and weights are .npy or text.",
                       .example = "tomolith blend views.tif --maps maps.npy --size 512,512,40 -o planes.tif",
                       .flags = flags,
                       .flag_count = COUNT_OF(flags),
                       .shared = CLI_OUTPUT | CLI_RAW | CLI_DEVICE | CLI_THREADS | CLI_JSON | CLI_QUIET};
    TRY(cli_parse(run, &usage));
    return work->maps_file && work->size[0] ? TL_OK : cli_refuse(run, "blend needs --maps and --size");
}

static tl_status read_doubles(cli_run *run, const char *path, int64_t each, int64_t images, tl_array *doubles)
{
    tl_array stored = {0};
    TRY(read_numbers(run, path, &stored));
    int64_t count = stored.shape[0] * stored.strides[0], width = stored.shape[2];
    if (count != each * images || stored.axes != 3 || (each > 1 && width != 4 && width != each))
        return cli_refuse(run,
                          "%s has %" PRId64 " numbers in rows of %" PRId64 ", but each of the %" PRId64
                          " images needs %s",
                          path, count, width, images, each > 1 ? "3 rows of 4" : "one");
    TRY(cli_allocate(run, TL_FLOAT64, stored.shape, doubles));
    return tl_context_copy(run->context, doubles, &stored, &run->error);
}

static tl_status read_images(cli_run *run, blending *work, const int64_t shape[3])
{
    TRY(cli_allocate(run, TL_FLOAT32, shape, &work->images));
    TRY(cli_read_into(run, work->reader, "Reading", &work->images));
    cli_end_stage(run);
    const float *pixels = work->images.data;
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++)
        if (!isfinite(pixels[i]))
            return cli_refuse(run, "%s: image %" PRId64 " has a pixel that is not finite", run->operand,
                              i / work->images.strides[0]);
    return TL_OK;
}

tl_status run_blend(cli_run *run)
{
    blending *work = &(blending){0};
    TRY(parse(run, work));
    TRY(cli_open_reader(run, run->operand, &work->reader));
    const tl_file_info info = cli_describe(work->reader);
    const int64_t shape[3] = {work->size[2], work->size[1], work->size[0]};
    TRY(cli_check_memory(run, cli_array_bytes(TL_FLOAT32, shape) + cli_array_bytes(TL_FLOAT32, info.shape),
                         "the images and the volume"));
    TRY(cli_open_context(run));
    TRY(read_doubles(run, work->maps_file, 12, info.shape[0], &work->maps));
    if (work->weights_file) TRY(read_doubles(run, work->weights_file, 1, info.shape[0], &work->weights));
    TRY(cli_open_writer(run, TL_FLOAT32, shape, tl_writer_defaults()));
    TRY(read_images(run, work, info.shape));
    TRY(cli_allocate(run, TL_FLOAT32, shape, &work->volume));
    TRY(tl_blend(run->context, &work->images, work->maps.data, work->weights.data,
                 (tl_precision)work->precision, &work->volume, &run->error));
    TRY(cli_write(run, run->writer, &work->volume));
    cli_end_stage(run);
    if (cli_wants_summary(run))
        cli_row(stderr, "Wrote", "%s: %s voxels, from %" PRId64 " images", run->output,
                cli_shape_text(work->size).text, info.shape[0]);
    return cli_print_json(run, json_pack("{s:I, s:o, s:{s:f}, s:o}", "images", (json_int_t)info.shape[0],
                                         "size", cli_shape_json(work->size), "seconds", "total",
                                         cli_now() - run->started, "output", cli_string(run->output)));
}
