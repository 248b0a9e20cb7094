#include "io/scan/geometry.h"

#include "core/memory.h"
#include "geometry/scan.h"
#include "io/scan/frames.h"
#include "io/scan/stored.h"
#include "io/scan/table.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct builder {
    const tl_settings *settings;
    const tl_stored_scan *data;
    tl_notes *notes;
    tl_scan_options options;
    double *loaded;           /* the angles, vectors or matrices, where no one else holds them */
    double *shifts;           /* for free() */
    const char *views_source; /* the file that says how many views there are */
    int64_t first_view;       /* as tl_match_views leaves it */
} builder;

static bool is_fan(const tl_settings *settings)
{
    return tl_setting_or(settings, TL_KEY_BEAM, 0, 0) == TL_CHOICE_FAN;
}

static bool lists_views(const tl_settings *settings)
{
    return tl_places_views(settings) || tl_has(settings, TL_KEY_LIST) || tl_has(settings, TL_KEY_ANGLE_FILE);
}

bool tl_sets_angles(const tl_settings *settings)
{
    return lists_views(settings) || tl_has(settings, TL_KEY_START) || tl_has(settings, TL_KEY_RANGE);
}

double tl_even_range(const tl_settings *settings)
{
    const bool is_cone = tl_setting_or(settings, TL_KEY_BEAM, 0, TL_CHOICE_PARALLEL) != TL_CHOICE_PARALLEL;
    return tl_setting_or(settings, TL_KEY_RANGE, 0, is_cone ? 360 : 180);
}

bool tl_spreads_angles(const tl_settings *settings, const tl_stored_scan *data)
{
    return !lists_views(settings) && (!data->degrees || tl_sets_angles(settings));
}

bool tl_assumes_sense(const tl_settings *settings, const tl_stored_scan *data)
{
    return tl_spreads_angles(settings, data) &&
           (!tl_has(settings, TL_KEY_RANGE) || settings->of[TL_KEY_RANGE].has_assumed_sign);
}

bool tl_geometry_needs_data(const tl_settings *settings)
{
    const char *path = settings->of[TL_KEY_PROJECTIONS].path;
    if (!path || settings->lacks_projections) return false;
    if (tl_is_on(settings, TL_KEY_ALLOW_MISSING)) return true;
    bool has_shape = tl_has(settings, TL_KEY_COLUMNS) &&
                     (tl_has(settings, TL_KEY_ROWS) || is_fan(settings)) &&
                     (lists_views(settings) || tl_has(settings, TL_KEY_COUNT));
    bool has_pixel = tl_has(settings, TL_KEY_PIXEL) || tl_places_views(settings);
    return !has_shape || (tl_find_scan_format(path) && !(has_pixel && tl_sets_angles(settings)));
}

/* The length of one axis of the projections: as stated, or else as the data have it. */
static tl_status find_length(const builder *self, tl_key key, int axis, int64_t *length, tl_error *error)
{
    static const char *const KEYS[] = {"count under [angles]", "rows under [detector]",
                                       "columns under [detector]"};
    const tl_reader *projections = self->data->projections;
    int64_t fallback = key == TL_KEY_ROWS && is_fan(self->settings) ? 1
                       : projections                                ? projections->info.shape[axis]
                                                                    : 0;
    if (projections && axis == 0) fallback = tl_planned_frames(self->data);
    *length = (int64_t)tl_setting_or(self->settings, key, 0, (double)fallback);
    if (*length > 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s needs %s, as there are no projections to take it from",
                   self->settings->path, KEYS[axis]);
}

static tl_status check_against_data(builder *self, tl_error *error)
{
    static const char *const AXES[] = {"views", "rows", "columns"};
    const tl_reader *projections = self->data->projections;
    int64_t shape[3] = {self->options.views, self->options.rows, self->options.columns};
    const bool is_listed =
        lists_views(self->settings) || (self->data->degrees && !tl_sets_angles(self->settings));
    TL_TRY(tl_match_views(self->settings, self->data, self->views_source, shape[0], is_listed,
                          &self->first_view, error));
    for (int axis = self->first_view < 0 ? 0 : 1; projections && axis < 3; axis++)
        if (projections->info.shape[axis] != shape[axis])
            return TL_FAIL(error, TL_ERROR_INPUT, "%s has %" PRId64 " %s, but %s gives %" PRId64,
                           projections->name, projections->info.shape[axis], AXES[axis],
                           axis == 0 ? self->views_source : self->settings->path, shape[axis]);
    return TL_OK;
}

static tl_status take_vectors(builder *self, tl_error *error)
{
    const tl_setting *vectors = &self->settings->of[TL_KEY_VECTORS];
    self->options.vectors = vectors->numbers;
    self->options.views = vectors->count / TL_VIEW_NUMBERS;
    if (!vectors->path) return TL_OK;
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(vectors->path, NULL, &reader, error));
    const int64_t *shape = reader->info.shape;
    tl_status status = TL_ERROR_INPUT;
    if (shape[2] == TL_VIEW_NUMBERS && (shape[0] == 1 || shape[1] == 1))
        status = tl_reader_load(reader, &self->loaded, error);
    else
        tl_set_message(
            error, "%s has the shape %" PRId64 " x %" PRId64 " x %" PRId64 ", but vectors must be [view][12]",
            vectors->path, shape[0], shape[1], shape[2]);
    self->options.vectors = self->loaded;
    self->options.views = shape[0] * shape[1];
    self->views_source = vectors->path;
    tl_reader_free(reader);
    return status;
}

static tl_status take_matrices(builder *self, tl_error *error)
{
    const tl_setting *matrices = &self->settings->of[TL_KEY_MATRICES];
    tl_number_table table = {
        .numbers = matrices->numbers, .count = matrices->count, .width = TL_VIEW_NUMBERS};
    if (matrices->path) {
        const tl_status status = tl_load_matrix_table(matrices->path, &table, error);
        self->loaded = table.numbers;
        self->views_source = matrices->path;
        TL_TRY(status);
    }
    self->options.matrices = table.numbers;
    self->options.views = table.count / TL_VIEW_NUMBERS;
    for (int i = 0; i < 2; i++) self->options.pixel[i] = tl_setting_or(self->settings, TL_KEY_PIXEL, i, 1);
    return TL_OK;
}

static tl_status spread_angles(builder *self, tl_error *error)
{
    tl_scan_options *options = &self->options;
    TL_TRY(find_length(self, TL_KEY_COUNT, 0, &options->views, error));
    TL_TRY(check_against_data(self, error)); /* before a wrong count takes any memory */
    double start = tl_setting_or(self->settings, TL_KEY_START, 0, 0);
    double range = tl_even_range(self->settings);
    if (!tl_has(self->settings, TL_KEY_RANGE))
        tl_note(self->notes, "the %" PRId64 " views are spread evenly over %.0f degrees", options->views,
                range);
    options->degrees = self->loaded = tl_allocate(options->views, sizeof *self->loaded, error);
    if (!self->loaded) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < options->views; view++)
        self->loaded[view] = tl_even_angle(start, range, options->views, view);
    return TL_OK;
}

static void note_if_radians(const builder *self)
{
    const tl_scan_options *options = &self->options;
    if (options->views < 3 || tl_has(self->settings, TL_KEY_ANGLE_UNIT)) return;
    const tl_range range = tl_range_of(options->degrees, options->views);
    /* From a half turn without its last view to a little over a full one, so short scans count too. */
    double span = range.high - range.low, step = span / (double)(options->views - 1);
    if (span + step > 0.95 * TL_PI && span < 2.1 * TL_PI)
        tl_note(self->notes, "the angles are in degrees, but they span only %s, so they look like radians",
                tl_rounded_number(span, 4).text);
}

static tl_status take_angles(builder *self, tl_error *error)
{
    const tl_settings *settings = self->settings;
    tl_scan_options *options = &self->options;
    if (tl_has(settings, TL_KEY_LIST)) {
        options->degrees = settings->of[TL_KEY_LIST].numbers;
        options->views = settings->of[TL_KEY_LIST].count;
    } else if (tl_has(settings, TL_KEY_ANGLE_FILE)) {
        self->views_source = settings->of[TL_KEY_ANGLE_FILE].path;
        double unit = 0;
        TL_TRY(tl_load_angles(self->views_source, &self->loaded, &options->views, &unit, error));
        const bool in_radians = tl_setting_or(settings, TL_KEY_ANGLE_UNIT, 0, 0) == TL_CHOICE_RADIANS;
        if (unit > 0 && tl_has(settings, TL_KEY_ANGLE_UNIT) && unit != (in_radians ? tl_degrees(1) : 1))
            return tl_refuse_setting(settings, TL_KEY_ANGLE_UNIT, error, "is not the one in the title of %s",
                                     self->views_source);
        if (unit == 0) tl_settle_angle_unit(settings, self->loaded, options->views, self->notes);
        options->degrees = self->loaded;
    } else if (self->data->degrees && !tl_sets_angles(settings)) {
        const tl_reader *projections = self->data->projections;
        if (self->data->angle_count != tl_planned_frames(self->data))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s has %" PRId64 " views, but %" PRId64 " angles",
                           projections->name, tl_planned_frames(self->data), self->data->angle_count);
        options->degrees = self->data->degrees;
        TL_TRY(find_length(self, TL_KEY_COUNT, 0, &options->views, error));
        tl_add_notes(self->notes, &self->data->angle_notes);
    } else {
        return spread_angles(self, error);
    }
    return TL_OK;
}

static void place_detector(builder *self)
{
    const tl_settings *settings = self->settings;
    tl_scan_options *options = &self->options;
    options->source_to_axis = tl_setting_or(settings, TL_KEY_SOURCE_TO_AXIS, 0, 0);
    options->source_to_detector = tl_setting_or(settings, TL_KEY_SOURCE_TO_DETECTOR, 0, 0);
    options->feed = tl_setting_or(settings, TL_KEY_FEED, 0, 0);
    options->axis_tilt_degrees = tl_setting_or(settings, TL_KEY_AXIS_TILT, 0, 0);
    options->roll_degrees = tl_setting_or(settings, TL_KEY_ROLL, 0, 0);
    options->slant_degrees = tl_setting_or(settings, TL_KEY_SLANT, 0, 0);
    options->central_row = tl_setting_or(settings, TL_KEY_CENTRAL_ROW, 0, TL_UNSET);
    options->axis_column = tl_setting_or(settings, TL_KEY_AXIS_COLUMN, 0, TL_UNSET);
    const bool sees_sample = options->beam == TL_BEAM_PARALLEL && self->data->sample_pixel[0] > 0;
    const double *stored_pixel = sees_sample ? self->data->sample_pixel : self->data->pixel;
    const bool data_have_pixel = stored_pixel[0] > 0;
    for (int i = 0; i < 2; i++)
        options->pixel[i] = tl_setting_or(settings, TL_KEY_PIXEL, i, data_have_pixel ? stored_pixel[i] : 1);
    if (!tl_has(settings, TL_KEY_PIXEL) && !data_have_pixel) tl_note(self->notes, "the pixels are 1 mm wide");
    if (!tl_has(settings, TL_KEY_AXIS_COLUMN))
        tl_note(self->notes, "the axis is at the detector's middle, column %s",
                tl_exact_number((double)(options->columns - 1) / 2).text);
}

static tl_status drop_missing_views(builder *self, tl_error *error)
{
    tl_scan_options *options = &self->options;
    if (self->first_view < 0 || options->views == self->data->projections->info.shape[0]) return TL_OK;
    const double **numbers = options->matrices  ? &options->matrices
                             : options->vectors ? &options->vectors
                                                : &options->degrees;
    double *present = tl_present_views(self->data, self->first_view, *numbers,
                                       tl_places_views(self->settings) ? TL_VIEW_NUMBERS : 1, error);
    if (!present) return TL_ERROR_MEMORY;
    free(self->loaded);
    *numbers = self->loaded = present;
    const int64_t frames = self->data->projections->info.shape[0];
    tl_note(self->notes, "%" PRId64 " of the %" PRId64 " frames are missing, so their views are left out",
            options->views - frames, options->views);
    options->views = frames;
    return TL_OK;
}

/* The table is of the views that are there, of the `planned` ones, or of the files that `frames` chooses
 * from. */
static tl_status spread_shifts(builder *self, const tl_number_table *table, int64_t planned, tl_error *error)
{
    const tl_settings *settings = self->settings;
    const int64_t rows = table->count / table->width, views = self->options.views;
    const bool is_whole = rows != views && rows != planned;
    const int64_t first = is_whole ? (int64_t)tl_setting_or(settings, TL_KEY_FRAMES, 0, 0) : 0;
    if (is_whole && !(tl_has(settings, TL_KEY_FRAMES) && rows >= first + planned))
        return tl_refuse_setting(settings, TL_KEY_SHIFTS, error,
                                 "are given for %" PRId64 " views, but the scan has %" PRId64, rows, planned);
    self->options.shifts = self->shifts = tl_allocate(views * TL_SHIFT_NUMBERS, sizeof *self->shifts, error);
    if (!self->shifts) return TL_ERROR_MEMORY;
    const bool has_gaps = rows != views && planned != views;
    for (int64_t view = 0; view < views; view++) {
        const int64_t row =
            first + (has_gaps ? self->first_view + tl_place_of_frame(self->data, view) : view);
        memcpy(self->shifts + view * TL_SHIFT_NUMBERS, table->numbers + row * table->width,
               (size_t)table->width * sizeof *self->shifts);
    }
    return TL_OK;
}

static tl_status take_shifts(builder *self, int64_t planned, tl_error *error)
{
    const tl_setting *shifts = &self->settings->of[TL_KEY_SHIFTS];
    tl_number_table table = {.numbers = shifts->numbers, .count = shifts->count, .width = shifts->width};
    if (!shifts->path) return spread_shifts(self, &table, planned, error);
    tl_status status = tl_load_shift_table(shifts->path, &table, error);
    if (status == TL_OK) status = spread_shifts(self, &table, planned, error);
    free(table.numbers);
    return status;
}

static tl_status complete_options(builder *self, tl_error *error)
{
    const tl_settings *settings = self->settings;
    bool parallel = tl_setting_or(settings, TL_KEY_BEAM, 0, TL_CHOICE_PARALLEL) == TL_CHOICE_PARALLEL;
    self->options.beam = parallel ? TL_BEAM_PARALLEL : TL_BEAM_CONE;
    const bool has_matrices = tl_has(settings, TL_KEY_MATRICES);
    if (!tl_has(settings, TL_KEY_BEAM) && !has_matrices) tl_note(self->notes, "the beam is parallel");
    self->options.clip_rays = tl_setting_or(settings, TL_KEY_CLIP_RAYS, 0, 0) != 0;
    self->options.curved = tl_setting_or(settings, TL_KEY_CURVED, 0, 0) != 0;
    if (self->options.curved && parallel && !has_matrices)
        return tl_refuse_setting(settings, TL_KEY_CURVED, error,
                                 "needs beam = \"cone\", as the arc is around the source");
    TL_TRY(find_length(self, TL_KEY_COLUMNS, 2, &self->options.columns, error));
    TL_TRY(find_length(self, TL_KEY_ROWS, 1, &self->options.rows, error));
    TL_TRY((has_matrices                       ? take_matrices
            : tl_has(settings, TL_KEY_VECTORS) ? take_vectors
                                               : take_angles)(self, error));
    TL_TRY(check_against_data(self, error));
    const int64_t planned = self->options.views;
    TL_TRY(drop_missing_views(self, error));
    if (tl_places_views(settings)) return TL_OK;
    note_if_radians(self);
    place_detector(self);
    return tl_has(settings, TL_KEY_SHIFTS) ? take_shifts(self, planned, error) : TL_OK;
}

tl_status tl_build_scan(const tl_settings *settings, const tl_stored_scan *data, tl_scan **scan,
                        tl_notes *notes, tl_error *error)
{
    builder self = {settings, data, notes, tl_scan_defaults(), NULL, NULL, settings->path, -1};
    tl_status status = complete_options(&self, error);
    if (status == TL_OK) status = tl_blame(error, tl_scan_create(&self.options, scan, error), settings->path);
    free(self.loaded);
    free(self.shifts);
    TL_TRY(status);
    tl_scan_options made = tl_scan_defaults();
    tl_scan_describe(*scan, &made);
    if (!tl_has(settings, TL_KEY_BEAM) || made.beam == self.options.beam) return TL_OK;
    tl_scan_free(*scan);
    *scan = NULL;
    return tl_refuse_setting(settings, TL_KEY_BEAM, error, "disagrees with the matrices, which are a %s's",
                             made.beam == TL_BEAM_CONE ? "cone" : "parallel beam");
}

void tl_stated_grid(const tl_settings *settings, tl_grid *grid)
{
    for (int axis = 0; axis < 3; axis++) {
        grid->size[axis] = (int64_t)tl_setting_or(settings, TL_KEY_SIZE, axis, 0);
        grid->voxel[axis] = tl_setting_or(settings, TL_KEY_VOXEL, axis, 0);
        grid->centre[axis] = tl_setting_or(settings, TL_KEY_CENTRE, axis, TL_UNSET);
    }
}

tl_status tl_build_grid(const tl_settings *settings, const tl_scan *scan, tl_grid *grid, tl_error *error)
{
    tl_stated_grid(settings, grid);
    return tl_blame(error, tl_scan_fit_grid(scan, grid, error), settings->path);
}
