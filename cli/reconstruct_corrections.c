/* The reconstruct command's flags for corrections. */
#include "reconstruct_job.h"
#include "support/report.h"
#include "support/values.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_TERMS = 8 };

typedef struct correcting {
    tl_corrections asked;
    const char *flats_at_text, *hardening_text;
    int64_t *flats_at;
    double hardening[MOST_TERMS];
    int64_t ring_widths[2]; /* 0 unless given */
    double ring_snr;
    tl_scan *prepared;
} correcting;

static void declare(reconstruct_job *job, void *state)
{
    correcting *self = state;
    tl_corrections *asked = &self->asked;
    *asked = tl_corrections_defaults();
    const cli_flag flags[] = {
        {"crop-columns", "A:B", "Use only detector columns A to B - 1", .range = asked->crop_columns},
        {"crop-rows", "A:B", "Use only detector rows A to B - 1", .range = asked->crop_rows},
        {"flats-at", "N,N,...", "The flats are equal groups, taken after these numbers of views",
         .text = &self->flats_at_text},
        {"zingers", "T", "Replace pixels whose line integral is T below their neighbours'",
         .reals = &asked->zingers, .positive = true},
        {"dead-pixels", "T", "Replace pixels whose line integral is T above their neighbours'",
         .reals = &asked->dead_pixels, .positive = true},
        {"air-columns", "LEFT,RIGHT", "Follow the beam's intensity in this many columns at each side",
         .integers = asked->air_columns, .count = 2},
        {"bin", "N", "Average N x N pixels, with voxels N times as large", .integers = &asked->bin,
         .least = 1},
        {"rings", NULL, "Remove rings", .set = &asked->rings},
        {"ring-widths", "NARROW,LARGE", "With --rings: its two windows, in columns (default 21,61)",
         .integers = self->ring_widths, .count = 2, .least = 3},
        {"ring-snr", "R", "With --rings: how far a large stripe stands out (default 3)",
         .reals = &self->ring_snr, .positive = true},
        {"paganin", "RATIO", "Retrieve the phase, for a material with this delta over beta",
         .reals = &asked->delta_over_beta, .positive = true},
        {"energy", "KEV", "With --paganin: the beam's energy", .reals = &asked->energy_kev, .positive = true},
        {"propagation", "MM", "With --paganin: from the object to the detector (a cone has its own)",
         .reals = &asked->propagation, .positive = true},
        {"hardening", "A,B,...", "Turn each line integral p into A p + B p^2 + ...",
         .text = &self->hardening_text},
    };
    add_reconstruct_flags(job, flags, COUNT_OF(flags));
}

static int count_items(const char *list)
{
    int count = 1;
    for (; *list; list++) count += *list == ',';
    return count;
}

static tl_status read_lists(cli_run *run, correcting *self)
{
    if (self->flats_at_text) {
        int count = count_items(self->flats_at_text);
        self->asked.flats_at = self->flats_at = calloc((size_t)count, sizeof *self->flats_at);
        self->asked.flat_groups = count;
        if (!self->flats_at) return cli_fail(run, TL_ERROR_MEMORY, "there is not enough memory");
        TRY(cli_store_value(run,
                            &(cli_flag){"flats-at", "N,N,...", .integers = self->flats_at, .count = count},
                            self->flats_at_text));
    }
    if (!self->hardening_text) return TL_OK;
    int count = count_items(self->hardening_text);
    if (count > MOST_TERMS)
        return cli_refuse(run, "--hardening takes at most %d coefficients, not %d", MOST_TERMS, count);
    self->asked.hardening = self->hardening;
    self->asked.hardening_terms = count;
    return cli_store_value(run, &(cli_flag){"hardening", "A,B,...", .reals = self->hardening, .count = count},
                           self->hardening_text);
}

static tl_status settle(cli_run *run, reconstruct_job *job, void *state)
{
    correcting *self = state;
    tl_corrections *asked = &self->asked;
    if (!asked->rings && (self->ring_widths[0] || self->ring_snr > 0))
        return cli_refuse(run, "%s needs --rings", self->ring_widths[0] ? "--ring-widths" : "--ring-snr");
    if (asked->delta_over_beta == 0 && (asked->energy_kev > 0 || asked->propagation > 0))
        return cli_refuse(run, "%s needs --paganin", asked->energy_kev > 0 ? "--energy" : "--propagation");
    if (asked->delta_over_beta > 0 && asked->energy_kev == 0)
        return cli_refuse(run, "--paganin needs --energy, in keV");
    if (self->ring_widths[0]) {
        asked->ring_width = self->ring_widths[0];
        asked->large_ring_width = self->ring_widths[1];
    }
    if (self->ring_snr > 0) asked->ring_snr = self->ring_snr;
    if (asked->crop_columns[1] == INT64_MAX) asked->crop_columns[1] = 0;
    if (asked->crop_rows[1] == INT64_MAX) asked->crop_rows[1] = 0;
    job->options.corrections = asked;
    return read_lists(run, self);
}

static tl_status plan(cli_run *run, reconstruct_job *job, void *state)
{
    correcting *self = state;
    return tl_prepare_scan(job->data.scan, &self->asked, &self->prepared, &job->data.grid, &run->error);
}

static bool changes_detector(const tl_corrections *asked)
{
    return asked->bin > 1 || asked->crop_columns[0] || asked->crop_columns[1] || asked->crop_rows[0] ||
           asked->crop_rows[1];
}

static void print(const reconstruct_job *job, const void *state)
{
    const correcting *self = state;
    const tl_corrections *asked = &self->asked;
    tl_scan_options detector = tl_scan_defaults();
    tl_scan_describe(self->prepared, &detector);
    if (changes_detector(asked))
        cli_row(stderr, "Pixels", "%" PRId64 " x %" PRId64 " after %s", detector.columns, detector.rows,
                asked->bin > 1 ? "binning" : "cropping");
    if (asked->flat_groups)
        cli_row(stderr, "Flats", "interpolated between %" PRId64 " groups", asked->flat_groups);
    if (asked->zingers > 0 || asked->dead_pixels > 0)
        cli_row(stderr, "Outliers", "%" PRId64 " pixels replaced", job->report.outliers);
    if (asked->air_columns[0] || asked->air_columns[1])
        cli_row(stderr, "Beam", "followed in %" PRId64 " and %" PRId64 " columns of air",
                asked->air_columns[0], asked->air_columns[1]);
    if (asked->rings)
        cli_row(stderr, "Rings", "removed, with windows of %" PRId64 " and %" PRId64 " columns",
                asked->ring_width, asked->large_ring_width);
    if (asked->delta_over_beta > 0)
        cli_row(stderr, "Phase", "retrieved for a delta over beta of %g at %g keV", asked->delta_over_beta,
                asked->energy_kev);
    if (asked->hardening_terms)
        cli_row(stderr, "Hardening", "a polynomial of degree %" PRId64, asked->hardening_terms);
}

static json_t *integers_json(const int64_t *values, int64_t count)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++) json_array_append_new(list, json_integer(values[i]));
    return list;
}

static void describe(const reconstruct_job *job, const void *state, json_t *summary)
{
    const correcting *self = state;
    const tl_corrections *asked = &self->asked;
    json_t *used = json_object();
    if (changes_detector(asked)) json_object_set_new(used, "scan", cli_scan_json(self->prepared));
    if (asked->bin > 1) json_object_set_new(used, "bin", json_integer(asked->bin));
    if (asked->flat_groups)
        json_object_set_new(used, "flats_at", integers_json(asked->flats_at, asked->flat_groups));
    if (asked->zingers > 0) json_object_set_new(used, "zingers", json_real(asked->zingers));
    if (asked->dead_pixels > 0) json_object_set_new(used, "dead_pixels", json_real(asked->dead_pixels));
    if (asked->air_columns[0] || asked->air_columns[1])
        json_object_set_new(used, "air_columns", integers_json(asked->air_columns, 2));
    if (asked->rings)
        json_object_set_new(used, "rings",
                            json_pack("{s:[I, I], s:f}", "widths", (json_int_t)asked->ring_width,
                                      (json_int_t)asked->large_ring_width, "snr", asked->ring_snr));
    if (asked->delta_over_beta > 0)
        json_object_set_new(used, "paganin",
                            json_pack("{s:f, s:f, s:o}", "delta_over_beta", asked->delta_over_beta,
                                      "energy_kev", asked->energy_kev, "propagation",
                                      asked->propagation > 0 ? json_real(asked->propagation) : json_null()));
    if (asked->hardening_terms) {
        json_t *terms = json_array();
        for (int64_t i = 0; i < asked->hardening_terms; i++)
            json_array_append_new(terms, json_real(asked->hardening[i]));
        json_object_set_new(used, "hardening", terms);
    }
    json_object_set_new(summary, "corrections", used);
    json_object_set_new(summary, "outliers", json_integer(job->report.outliers));
}

static void release(void *state)
{
    correcting *self = state;
    free(self->flats_at);
    tl_scan_free(self->prepared);
}

const reconstruct_part CORRECTIONS_PART = {sizeof(correcting), declare, settle, plan, print,
                                           describe,           release};
