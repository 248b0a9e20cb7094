#include "ops/correct/plan.h"

#include "ops/correct/crop.h"
#include "ops/correct/metal.h"
#include "ops/correct/options.h"
#include "ops/correct/phase.h"

#include <inttypes.h>

enum { LEAST_RING_VIEWS = 16, WIDEST_RING = 1001 };

static tl_status check_flat_groups(const tl_corrections *given, int64_t views, tl_error *error)
{
    for (int64_t k = 0; k < given->flat_groups; k++)
        if (given->flats_at[k] < (k ? given->flats_at[k - 1] + 1 : 0) || given->flats_at[k] > views)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "a group of flats is at view %" PRId64
                           ", but their places must rise from 0 to at most %" PRId64,
                           given->flats_at[k], views);
    return TL_OK;
}

static tl_status check_rings(const tl_corrections *given, int64_t views, tl_error *error)
{
    if (!given->rings) return TL_OK;
    const int64_t widths[] = {given->ring_width, given->large_ring_width};
    for (int i = 0; i < 2; i++)
        if (widths[i] < 3 || widths[i] > WIDEST_RING || widths[i] % 2 == 0)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the %sring width is %" PRId64 ", but must be an odd number from 3 to %d",
                           i ? "large " : "", widths[i], WIDEST_RING);
    if (!(given->ring_snr >= 1 && given->ring_snr <= 1000))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the rings' signal to noise ratio is %g, but must be from 1 to 1000", given->ring_snr);
    if (views < LEAST_RING_VIEWS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "removing rings needs at least %d views, but the scan has %" PRId64, LEAST_RING_VIEWS,
                       views);
    return TL_OK;
}

static tl_status check_air_columns(const tl_correction_plan *plan, tl_error *error)
{
    const int64_t *air = plan->settings.air_columns, columns = plan->scan->options.columns * plan->bin[0];
    if (air[0] >= 0 && air[1] >= 0 && air[0] < columns - air[1]) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%" PRId64 " and %" PRId64 " columns of air leave none of the %" PRId64 " for the object",
                   air[0], air[1], columns);
}

static tl_status plan_scan(const tl_scan *scan, tl_correction_plan *plan, tl_error *error)
{
    int64_t bin[2];
    TL_TRY(tl_settle_crop(scan, &plan->settings, bin, error));
    if (!tl_keeps_detector(scan, &plan->settings)) {
        TL_TRY(tl_crop_scan(scan, &plan->settings, bin, &plan->cropped, error));
        scan = plan->cropped;
    }
    plan->sideways = tl_detector_is_sideways(scan);
    if (plan->sideways) TL_TRY(tl_scan_transpose(scan, &plan->turned, error));
    plan->scan = plan->sideways ? plan->turned : scan;
    for (int axis = 0; axis < 2; axis++) plan->bin[axis] = bin[plan->sideways ? 1 - axis : axis];
    return tl_orbit_init(&plan->orbit, plan->scan, error);
}

tl_status tl_plan_corrections(const tl_scan *scan, const tl_corrections *corrections,
                              tl_correction_plan *plan, tl_error *error)
{
    const tl_corrections defaults = tl_corrections_defaults();
    *plan = (tl_correction_plan){.settings = defaults};
    const tl_corrections *given = &plan->settings;
    TL_TRY(tl_import_sized(&plan->settings, corrections, error));
    TL_TRY(tl_check_options(tl_correction_options, given, &defaults, error));
    TL_TRY(check_flat_groups(given, scan->options.views, error));
    TL_TRY(check_rings(given, scan->options.views, error));
    TL_TRY(plan_scan(scan, plan, error));
    TL_TRY(check_air_columns(plan, error));
    if (given->delta_over_beta > 0)
        TL_TRY(tl_phase_lengths(plan->orbit.scan, given, plan->phase_lengths, error));
    plan->only_crops = !tl_corrects_values(given);
    return TL_OK;
}

void tl_correction_plan_free(tl_correction_plan *plan)
{
    tl_orbit_free(&plan->orbit);
    tl_scan_free(plan->cropped);
    tl_scan_free(plan->turned);
}

tl_status tl_check_fitted(const tl_correction_plan *plan, tl_error *error)
{
    const tl_corrections *given = &plan->settings;
    if (given->auto_hardening || given->auto_metal || (given->metal > 0 && !given->found_metal))
        return TL_FAIL(error, TL_ERROR_INPUT, "only a job can %s: plan one, and take its corrections",
                       given->auto_hardening ? "fit the beam hardening" : "find metal");
    if (!given->found_metal || tl_metal_suits(given->found_metal, plan->scan)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the metal was found in a scan of another shape");
}

static tl_scan_window widened(tl_scan_window window, int64_t margin, int64_t rows)
{
    int64_t end = tl_min(window.first_row + window.rows + margin, rows);
    window.first_row = tl_max(window.first_row - margin, 0);
    window.rows = end - window.first_row;
    return window;
}

tl_scan_window tl_window_to_correct(const tl_correction_plan *plan, tl_scan_window wanted)
{
    const tl_scan_options *shape = &plan->scan->options;
    bool phase = plan->settings.delta_over_beta > 0;
    /* Phase retrieval takes views in pairs, which must be the same in every window for the same rounding. */
    int64_t together = plan->settings.rings ? shape->views : 1 + phase;
    int64_t end = tl_min(tl_round_up(wanted.first_view + wanted.views, together), shape->views);
    wanted.first_view -= wanted.first_view % together;
    wanted.views = end - wanted.first_view;
    return widened(wanted, phase ? tl_phase_reach(plan->phase_lengths[1]) : 0, shape->rows);
}

tl_scan_window tl_window_to_read(const tl_correction_plan *plan, tl_scan_window window)
{
    const int64_t *crop = plan->settings.crop_rows;
    window.first_row = plan->sideways ? 0 : window.first_row * plan->bin[1];
    window.rows = plan->sideways ? crop[1] - crop[0] : window.rows * plan->bin[1];
    window = widened(window, tl_replaces_outliers(plan), crop[1] - crop[0]);
    window.first_row += crop[0];
    return window;
}

void tl_crop_measurement(const tl_correction_plan *plan, tl_measurement *measured)
{
    const int64_t *rows = plan->settings.crop_rows, *columns = plan->settings.crop_columns;
    int64_t first = tl_max(rows[0], measured->first_row),
            end = tl_min(rows[1], measured->first_row + measured->projections.shape[1]);
    tl_slice_measurement(measured, 1, first - measured->first_row, end - first);
    tl_slice_measurement(measured, 2, columns[0], columns[1] - columns[0]);
    measured->first_row -= rows[0];
    if (!plan->sideways) return;
    measured->projections = tl_transposed_frames(&measured->projections);
    measured->flats = tl_transposed_frames(&measured->flats);
    measured->darks = tl_transposed_frames(&measured->darks);
}
