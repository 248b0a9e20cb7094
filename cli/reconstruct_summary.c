#include "reconstruct_summary.h"

#include "support/arrays.h"
#include "support/model.h"
#include "support/report.h"

#include <inttypes.h>
#include <stdlib.h>

const char *const METHOD_NAMES[] = {"fbp", "sirt", "sart", "cgls", "mlem", "osem", "tv", NULL};

static const struct {
    const char *key, *words;
} WEIGHTINGS[] = {
    [TL_WEIGHTING_FULL_TURN] = {"full_turn", "a full turn"},
    [TL_WEIGHTING_HALF_TURN] = {"half_turn", "a half turn"},
    [TL_WEIGHTING_SHORT_SCAN] = {"short_scan", "a short scan"},
    [TL_WEIGHTING_OFFSET_DETECTOR] = {"offset_detector", "a full turn with an offset detector"},
    [TL_WEIGHTING_LIMITED_ANGLE] = {"limited_angle", "a limited angle"},
    [TL_WEIGHTING_HELICAL] = {"helical", "a helix"},
};

static cli_text frames_text(const tl_reader *reader, const char *noun)
{
    if (!reader) return cli_format("no %ss", noun);
    int64_t count = cli_describe(reader).shape[0];
    return cli_format("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_values(const reconstruct_job *done)
{
    const char *type = tl_type_name(cli_describe(done->data.projections).type);
    if (done->report.values == TL_VALUES_LINE_INTEGRALS) {
        cli_row(stderr, "Values", "%s line integrals", type);
        return;
    }
    cli_row(stderr, "Values", "%s intensities, with %s and %s", type,
            frames_text(done->data.flats, "flat").text, frames_text(done->data.darks, "dark").text);
    if (done->report.air > 0)
        cli_row(stderr, "Air", "reads %g, %s", done->report.air,
                done->data.air > 0 ? "as stated" : "estimated from the projections");
}

static void print_times(const cli_run *run, const reconstruct_job *done)
{
    const tl_report *report = &done->report;
    cli_row(stderr, "Time", "%s: reading %s, reconstructing %s, writing %s",
            cli_seconds(cli_now() - run->started).text, cli_seconds(report->read_seconds).text,
            cli_seconds(done->reconstruct_seconds).text, cli_seconds(report->write_seconds).text);
    if (done->method) return;
    cli_text corrections = {""}, copies = {""};
    if (report->correct_seconds > 0)
        corrections = cli_format("correcting %s, ", cli_seconds(report->correct_seconds).text);
    if (report->transfer_seconds >= 0.005)
        copies = cli_format(", copying %s", cli_seconds(report->transfer_seconds).text);
    cli_row(stderr, "", "of which %sfiltering %s, back projecting %s%s", corrections.text,
            cli_seconds(report->filter_seconds).text, cli_seconds(report->backproject_seconds).text,
            copies.text);
}

static void print_summary(const cli_run *run, const reconstruct_job *done, const tl_device_info *device)
{
    const tl_report *report = &done->report;
    cli_print_scan(stderr, done->data.scan);
    print_values(done);
    if (report->repaired_pixels > 0)
        cli_row(stderr, "Repaired", "%" PRId64 " pixels that were not finite, or not above the dark",
                report->repaired_pixels);
    cli_print_assumptions(stderr, done->data.assumptions);
    if (!done->method)
        cli_row(stderr, "Weighting", "%s (%.4g degrees covered)", WEIGHTINGS[report->weighting].words,
                report->covered_degrees);
    for (int i = 0; RECONSTRUCT_PARTS[i]; i++)
        if (RECONSTRUCT_PARTS[i]->print) RECONSTRUCT_PARTS[i]->print(done, done->states[i]);
    cli_print_grid(stderr, &done->grid);
    cli_row(stderr, "Device", "%s: %s", device->name, device->description);
    if (!done->method && report->kernel)
        cli_row(stderr, "Kernel", "%s, with %s precision", report->kernel,
                CLI_PRECISION_NAMES[done->options.precision]);
    if (report->slabs > 1)
        cli_row(stderr, "Slabs", "%" PRId64 "%s, whose reading and writing overlap the rest", report->slabs,
                run->mpi ? cli_format(" on %d ranks", run->place.ranks).text : "");
    if (report->resumed_slices > 0)
        cli_row(stderr, "Resumed", "after %" PRId64 " slices", report->resumed_slices);
    print_times(run, done);
    cli_row(stderr, "Wrote", "%s%s%s", run->output, done->preview ? " and " : "",
            done->preview ? done->preview : "");
}

static json_t *times_json(const cli_run *run, const reconstruct_job *done)
{
    const tl_report *report = &done->report;
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f}", "total", cli_now() - run->started,
                     "start", done->start_seconds, "read", report->read_seconds, "reconstruct",
                     done->reconstruct_seconds, "correct", report->correct_seconds, "filter",
                     report->filter_seconds, "backproject", report->backproject_seconds, "transfer",
                     report->transfer_seconds, "write", report->write_seconds);
}

/* In bytes. getrusage would include what the parent held before this program started. */
static int64_t peak_memory(void)
{
    static const char KEY[] = "VmHWM:";
    int64_t kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "re");
    if (!status) return 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, KEY, strlen(KEY)) == 0) kibibytes = strtoll(line + strlen(KEY), NULL, 10);
    fclose(status);
    return kibibytes * 1024;
}

json_t *describe_reconstruction(const cli_run *run, const reconstruct_job *done)
{
    tl_device_info device = tl_device_info_defaults();
    tl_context_describe(run->context, &device);
    const tl_report *report = &done->report;
    json_t *summary = cli_dataset_json(&done->data);
    json_object_set_new(summary, "values", json_string(CLI_VALUES_NAMES[report->values]));
    json_object_set_new(summary, "air", report->air > 0 ? json_real(report->air) : json_null());
    json_object_set_new(summary, "grid", cli_grid_json(&done->grid));
    json_object_set_new(summary, "repaired_pixels", json_integer(report->repaired_pixels));
    if (!done->method) {
        json_object_set_new(summary, "weighting", json_string(WEIGHTINGS[report->weighting].key));
        json_object_set_new(summary, "covered_degrees", json_real(report->covered_degrees));
    }
    json_object_set_new(summary, "method", json_string(METHOD_NAMES[done->method]));
    for (int i = 0; RECONSTRUCT_PARTS[i]; i++)
        if (RECONSTRUCT_PARTS[i]->describe) RECONSTRUCT_PARTS[i]->describe(done, done->states[i], summary);
    json_object_set_new(summary, "precision", json_string(CLI_PRECISION_NAMES[done->options.precision]));
    json_object_set_new(summary, "device", cli_device_json(&device));
    json_object_set_new(summary, "kernel", cli_string(report->kernel));
    json_object_set_new(summary, "slabs", json_integer(report->slabs));
    json_object_set_new(summary, "resumed_slices", json_integer(report->resumed_slices));
    json_object_set_new(summary, "peak_memory", json_integer(peak_memory()));
    json_object_set_new(summary, "seconds", times_json(run, done));
    json_object_set_new(summary, "output", cli_string(run->output));
    json_object_set_new(summary, "preview", cli_string(done->preview));
    return summary;
}

tl_status summarise_reconstruction(cli_run *run, const reconstruct_job *done)
{
    tl_device_info device = tl_device_info_defaults();
    tl_context_describe(run->context, &device);
    if (cli_wants_summary(run)) print_summary(run, done, &device);
    return cli_print_json(run, describe_reconstruction(run, done));
}
