#include "ops/correct/tables.h"

#include "core/memory.h"
#include "geometry/orbit.h"
#include "ops/correct/phase.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct maker {
    tl_staging *stage;
    const tl_correction_plan *plan;
    tl_correction_tables *tables;
    tl_status status; /* the first failure, after which nothing more is made */
    tl_error *error;
} maker;

static void *on_device(maker *self, int64_t bytes)
{
    if (self->status != TL_OK) return NULL;
    tl_context *context = self->stage->context;
    void **memory = &self->tables->memory[self->tables->memory_count++];
    self->status = context->backend->memory->allocate(context, bytes, memory, self->error);
    return *memory;
}

static void *on_host(maker *self, int64_t count, size_t item_size)
{
    void *memory = self->status == TL_OK ? tl_allocate(count, item_size, self->error) : NULL;
    if (self->status == TL_OK && !memory) self->status = TL_ERROR_MEMORY;
    return memory;
}

/* Frees the host's copy. */
static void *moved(maker *self, void *host, int64_t count, size_t item_size)
{
    tl_context *context = self->stage->context;
    tl_array from = tl_host_array(host, TL_UINT8, 1, 1, count * (int64_t)item_size);
    tl_array to = tl_contiguous_array(on_device(self, from.shape[2]), TL_UINT8, context->device, from.shape);
    if (self->status == TL_OK)
        self->status = context->backend->memory->copy(context, &to, &from, self->error);
    free(host);
    return to.data;
}

static float *group_means(maker *self, const tl_array *frames, int64_t groups)
{
    int64_t pixels = frames->shape[1] * frames->shape[2], size = frames->shape[0] / groups;
    float *means = on_device(self, groups * pixels * (int64_t)sizeof *means);
    for (int64_t k = 0; k < groups && self->status == TL_OK; k++) {
        tl_array group = tl_array_slice(frames, 0, k * size, size);
        self->status = tl_average_frames(self->stage, &group, means + k * pixels, self->error);
    }
    return means;
}

/* A group lies half a view before the view that follows it. */
static tl_flat_blend *flat_blends(maker *self, int64_t first_view, int64_t views)
{
    const int64_t *places = self->plan->settings.flats_at, last = self->plan->settings.flat_groups - 1;
    tl_flat_blend *blends = on_host(self, views, sizeof *blends);
    for (int64_t i = 0, k = 0; blends && i < views; i++) {
        while (k < last && places[k + 1] <= first_view + i) k++;
        double share =
            k < last ? ((double)(first_view + i - places[k]) + 0.5) / (double)(places[k + 1] - places[k]) : 0;
        blends[i] = (tl_flat_blend){(int32_t)k, (float)fmax(share, 0)};
    }
    return moved(self, blends, views, sizeof *blends);
}

static void make_levels(maker *self, const tl_measurement *measured)
{
    const int64_t *shape = measured->projections.shape, groups = self->plan->settings.flat_groups;
    tl_levels *levels = &self->tables->levels;
    *levels = (tl_levels){.intensities = measured->values == TL_VALUES_INTENSITIES,
                          .air = (float)measured->air,
                          .flat_stride = shape[1] * shape[2]};
    if (!levels->intensities) return;
    if (measured->darks.data) levels->dark = group_means(self, &measured->darks, 1);
    if (measured->flats.data) levels->flat = group_means(self, &measured->flats, tl_max(groups, 1));
    if (groups > 1) levels->blends = flat_blends(self, measured->first_view, shape[0]);
}

typedef struct placed_view {
    double place;
    int32_t view;
} placed_view;

static int by_place(const void *a, const void *b)
{
    const placed_view *first = a, *second = b;
    if (first->place == second->place) return first->view - second->view;
    return first->place < second->place ? -1 : 1;
}

/* Neighbours in this order see nearly the same, in whichever order the views were taken. */
static int32_t *view_order(maker *self)
{
    const tl_scan *scan = self->plan->orbit.scan;
    int64_t views = scan->options.views;
    placed_view *placed = on_host(self, views, sizeof *placed);
    int32_t *order = on_host(self, views, sizeof *order);
    if (placed && order) {
        double first = tl_view_angle(scan, 0);
        for (int32_t view = 0; view < views; view++)
            placed[view] =
                (placed_view){scan->options.feed != 0
                                  ? view
                                  : fmod(tl_view_angle(scan, view) - first + 4 * TL_PI + 1e-9, 2 * TL_PI),
                              view};
        qsort(placed, (size_t)views, sizeof *placed, by_place);
        for (int64_t i = 0; i < views; i++) order[i] = placed[i].view;
    }
    free(placed);
    return moved(self, order, views, sizeof *order);
}

static float *axis_columns(maker *self, tl_scan_window window)
{
    const tl_scan *scan = self->plan->orbit.scan;
    double middle = tl_fan_column(scan, 0, 0), middle_row = (double)(scan->options.rows - 1) / 2;
    double on_axis = tl_fan_position(scan, 0, middle, middle_row);
    double lean = (tl_fan_position(scan, 0, middle, middle_row + 1) - on_axis) /
                  (on_axis - tl_fan_position(scan, 0, middle + 1, middle_row));
    float *axes = on_host(self, window.rows, sizeof *axes);
    for (int64_t i = 0; axes && i < window.rows; i++)
        axes[i] = (float)fmin(fmax(middle + lean * ((double)(window.first_row + i) - middle_row), -1e9), 1e9);
    return moved(self, axes, window.rows, sizeof *axes);
}

static void make_phase(maker *self)
{
    const double *lengths = self->plan->phase_lengths;
    tl_phase *phase = &self->tables->phase;
    phase->length = tl_phase_circle(lengths, self->plan->scan->options.columns);
    tl_phase_tap *taps = on_host(self, phase->length / 2 + 1, sizeof *taps);
    float *turns = on_host(self, 2 * phase->length, sizeof *turns);
    if (taps && turns) tl_fill_phase_tables(lengths, phase->length, taps, turns);
    phase->taps = moved(self, taps, phase->length / 2 + 1, sizeof *taps);
    phase->turns = moved(self, turns, 2 * phase->length, sizeof *turns);
}

static tl_status check_groups(const tl_measurement *measured, int64_t groups, tl_error *error)
{
    if (groups == 0) return TL_OK;
    if (!measured->flats.data || measured->values != TL_VALUES_INTENSITIES)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the flats were given places among the views, but there are no flats to use");
    if (measured->flats.shape[0] % groups == 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%" PRId64 " flats do not make %" PRId64 " groups of equal size",
                   measured->flats.shape[0], groups);
}

tl_status tl_make_correction_tables(tl_staging *stage, const tl_correction_plan *plan,
                                    const tl_measurement *measured, tl_scan_window window,
                                    tl_correction_tables *tables, tl_error *error)
{
    const tl_corrections *settings = &plan->settings;
    *tables = (tl_correction_tables){0};
    maker self = {stage, plan, tables, check_groups(measured, settings->flat_groups, error), error};
    tables->counters =
        moved(&self, on_host(&self, TL_COUNTERS, sizeof(int64_t)), TL_COUNTERS, sizeof(int64_t));
    make_levels(&self, measured);
    if (settings->rings) {
        tables->stripes = (tl_stripes){.width = (int)settings->ring_width,
                                       .large_width = (int)settings->large_ring_width,
                                       .snr = (float)settings->ring_snr};
        tables->stripes.order = view_order(&self);
        tables->stripes.axes = axis_columns(&self, window);
    }
    if (settings->delta_over_beta > 0) make_phase(&self);
    for (int64_t i = 0; i < settings->hardening_terms; i++)
        tables->polynomial.terms[i] = (float)settings->hardening[i];
    return self.status;
}

void tl_correction_tables_free(tl_context *context, tl_correction_tables *tables)
{
    for (int i = 0; i < tables->memory_count; i++)
        context->backend->memory->release(context, tables->memory[i]);
}
