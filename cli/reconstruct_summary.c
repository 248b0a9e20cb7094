#include "reconstruct_summary.h"

#include "support/arrays.h"
#include "support/model.h"
#include "support/report.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *word(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static cli_text frames_text(const tl_reader *reader, const char *noun)
{
    if (!reader) return cli_format("no %ss", noun);
    int64_t count = cli_describe(reader).shape[0];
    return cli_format("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_values(const tl_dataset_info *data, const tl_report *report)
{
    const char *type = tl_type_name(cli_describe(data->projections).type);
    if (report->values == TL_VALUES_LINE_INTEGRALS)
        cli_row(stderr, "Values", "%s line integrals", type);
    else
        cli_row(stderr, "Values", "%s intensities, with %s and %s", type,
                frames_text(data->flats, "flat").text, frames_text(data->darks, "dark").text);
    if (report->values != TL_VALUES_LINE_INTEGRALS && report->air > 0)
        cli_row(stderr, "Air", "reads %g, %s", report->air,
                data->air > 0 ? "as stated" : "estimated from the projections");
    if (report->repaired_pixels > 0)
        cli_row(stderr, "Repaired", "%" PRId64 " pixels that were not finite, or not above the dark",
                report->repaired_pixels);
}

static void print_fitted(const json_t *fitted)
{
    const json_t *metal = json_object_get(fitted, "metal"), *hardening = json_object_get(fitted, "hardening");
    const json_t *unevenness = json_object_get(hardening, "unevenness");
    if (json_is_null(metal)) cli_row(stderr, "Metal", "none was found");
    if (json_is_object(metal)) cli_row(stderr, "Metal", "about %.3g cubic mm", number(metal, "volume"));
    if (json_is_null(hardening)) cli_row(stderr, "Hardening", "none was corrected");
    if (unevenness)
        cli_row(stderr, "Hardening", "fitted: uniform parts varied by %.2g%%, and now by %.2g%%",
                100 * json_number_value(json_array_get(unevenness, 0)),
                100 * json_number_value(json_array_get(unevenness, 1)));
}

static void print_corrections(const json_t *summary, const tl_report *report)
{
    const char *label = "Corrections";
    tl_option_info option;
    for (int32_t i = 0; tl_job_option(i, &option); i++) {
        const char *value = word(json_object_get(summary, "options"), option.name);
        if (!value || strcmp(option.group, "corrections") != 0) continue;
        cli_row(stderr, label, "%s = %s", option.name, value);
        label = "";
    }
    print_fitted(json_object_get(summary, "fitted"));
    const json_t *used = json_object_get(summary, "corrections"), *scan = json_object_get(used, "scan");
    if (scan) cli_row(stderr, "Pixels", "%g x %g are left", number(scan, "columns"), number(scan, "rows"));
    if (report->outliers > 0) cli_row(stderr, "Outliers", "%" PRId64 " pixels replaced", report->outliers);
}

static void print_fbp(const json_t *summary, const tl_report *report)
{
    static const char *const WEIGHTINGS[] = {
        [TL_WEIGHTING_FULL_TURN] = "a full turn",
        [TL_WEIGHTING_HALF_TURN] = "a half turn",
        [TL_WEIGHTING_SHORT_SCAN] = "a short scan",
        [TL_WEIGHTING_OFFSET_DETECTOR] = "a full turn with an offset detector",
        [TL_WEIGHTING_LIMITED_ANGLE] = "a limited angle",
        [TL_WEIGHTING_HELICAL] = "a helix",
    };
    cli_row(stderr, "Weighting", "%s (%.4g degrees covered)", WEIGHTINGS[report->weighting],
            report->covered_degrees);
    cli_row(stderr, "Filter", "%s up to %g of the Nyquist frequency, with %s padding",
            word(summary, "filter"), number(summary, "cutoff"), word(summary, "padding"));
    if (report->backprojection == TL_BACKPROJECTION_FOURIER) cli_row(stderr, "Method", "Fourier gridding");
}

static void print_solver(const json_t *summary, const tl_solve_report *report, const tl_grid *grid)
{
    const int64_t *size = report->solved_grid.size;
    cli_row(stderr, "Method", "%s with the %s projector%s", word(summary, "method"),
            CLI_MODEL_NAMES[report->model],
            report->subsets > 1 ? cli_format(", on %" PRId64 " subsets", report->subsets).text : "");
    cli_row(stderr, "Iterations", "%" PRId64 "%s, to a residual of %.3g%s", report->iterations,
            report->resumed_iterations
                ? cli_format(" (%" PRId64 " from the checkpoint)", report->resumed_iterations).text
                : "",
            report->residual, report->converged ? ", where it had settled" : "");
    if (report->strength > 0)
        cli_row(stderr, "Strength", "%.3g mm, %s", report->strength,
                report->noise > 0 ? cli_format("from a noise of %.3g", report->noise).text : "as stated");
    if (report->threshold > 0) cli_row(stderr, "Threshold", "%.3g per mm squared", report->threshold);
    if (memcmp(size, grid->size, sizeof grid->size) != 0)
        cli_row(stderr, "Margins", "solved on %s voxels, to hold the rest of the object",
                cli_shape_text(size).text);
    cli_row(stderr, "Memory", "%s of vectors%s", cli_bytes((double)report->vector_bytes).text,
            report->vectors_in_files ? " in files, which is slow"
            : report->slabs
                ? cli_format(" on the host, with %" PRId64 " slabs for the GPU", report->slabs).text
                : "");
}

static void print_units(const json_t *summary, const tl_report *report)
{
    const double water = number(summary, "water");
    if (water > 0)
        cli_row(stderr, "Units", "Hounsfield, as %s, with water at %g per mm", word(summary, "type"), water);
    if (json_is_array(json_object_get(summary, "window")))
        cli_row(stderr, "Window", "%s from %.6g to %.6g %s, %s", word(summary, "type"), report->window[0],
                report->window[1], water > 0 ? "HU" : "per mm",
                word(json_object_get(summary, "options"), "window") ? "as stated" : "found from the volume");
}

static void print_times(const json_t *seconds, const tl_job_info *job)
{
    const tl_report *report = job->report;
    cli_row(stderr, "Time", "%s: reading %s, reconstructing %s, writing %s",
            cli_seconds(number(seconds, "total")).text, cli_seconds(report->read_seconds).text,
            cli_seconds(number(seconds, "reconstruct")).text, cli_seconds(report->write_seconds).text);
    if (job->solver) return;
    cli_text corrections = {""}, copies = {""};
    if (report->correct_seconds > 0)
        corrections = cli_format("correcting %s, ", cli_seconds(report->correct_seconds).text);
    if (report->transfer_seconds >= 0.005)
        copies = cli_format(", copying %s", cli_seconds(report->transfer_seconds).text);
    cli_row(stderr, "", "of which %sfiltering %s, back projecting %s%s", corrections.text,
            cli_seconds(report->filter_seconds).text, cli_seconds(report->backproject_seconds).text,
            copies.text);
}

static void print_summary(const cli_run *run, const json_t *summary, const tl_job_info *job)
{
    const tl_report *report = job->report;
    const json_t *device = json_object_get(summary, "device");
    const char *preview = word(summary, "preview");
    cli_print_scan(stderr, job->data->scan);
    print_values(job->data, report);
    cli_print_lines(stderr, "Assumed", job->data->assumptions);
    cli_print_axis(stderr, job->centre);
    if (job->calibration) cli_print_calibration(stderr, job->calibration);
    print_corrections(summary, report);
    if (job->solver)
        print_solver(summary, job->solver, &job->grid);
    else
        print_fbp(summary, report);
    cli_print_joints(stderr, json_object_get(summary, "parts"));
    print_units(summary, report);
    cli_print_grid(stderr, &job->grid);
    cli_row(stderr, "Device", "%s: %s", word(device, "name"), word(device, "description"));
    if (report->kernel)
        cli_row(stderr, "Kernel", "%s, with %s precision", report->kernel, word(summary, "precision"));
    if (report->slabs > 1)
        cli_row(stderr, "Slabs", "%" PRId64 "%s, %s", report->slabs,
                run->mpi ? cli_format(" on %d ranks", run->place.ranks).text : "",
                job->solver ? "each solved on its own" : "whose reading and writing overlap the rest");
    if (report->resumed_slices > 0)
        cli_row(stderr, "Resumed", "after %" PRId64 " slices", report->resumed_slices);
    print_times(json_object_get(summary, "seconds"), job);
    cli_row(stderr, "Wrote", "%s%s%s", run->output, preview ? " and " : "", preview ? preview : "");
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

json_t *summarise_reconstruction(const cli_run *run, const tl_job_info *job)
{
    json_t *summary = cli_parsed(tl_job_json(run->job));
    if (summary && cli_wants_summary(run)) print_summary(run, summary, job);
    json_object_set_new(summary, "peak_memory", json_integer(peak_memory()));
    return summary;
}
