/* Finds the stripes of one detector row from its columns' sorted levels, after Vo, Atwood and Drakopoulos,
 * Optics Express 26, 28396 (2018). docs/corrections.md says what keeps objects from passing for stripes.
 *
 * The includer defines what profiles.h needs, and EACH(index, count), a loop that threads may share, and
 * BARRIER(), which waits for them. */
#pragma once

#include "backend/correcting.h"
#include "backend/profiles.h"

enum { SCALE_SAMPLES = 256, CALM_COLUMNS = 24, NEAR_BANDS = 5, NEAR_COLUMNS = 7 };

/* In fewer columns, stripes cannot be told from an object. */
enum { LEAST_STRIPED_COLUMNS = 32 };

typedef struct striped_row {
    real *planes;
    int columns, width, large_width;
    real snr, axis;
    real spread; /* the standard deviation of the faint stripes */
    real trust;  /* from 0, if noise alone explains that spread, to 1 */
} striped_row;

PROFILE_INLINE real *plane(const striped_row *row, int number)
{
    return row->planes + (int64_t)number * row->columns;
}

/* The scratch planes, while the spread and the strong stripes are found. */
enum { MEAN = TL_STRIPE_SCRATCH, BENDS, SAMPLES, ACTIVITIES, CALM, SCALES, SLOPES, DETRENDED, EXCESS };

/* Stripes are rough from column to column everywhere, but an object only in places. The divisors turn
 * quantiles and means of differences into a normal distribution's deviation. */
PROFILE_INLINE void measure_spread(striped_row *row)
{
    int columns = row->columns, inner = columns - 3, samples = inner < SCALE_SAMPLES ? inner : SCALE_SAMPLES;
    int span = (int)tl_clamp(inner / 12, 3, CALM_COLUMNS), spans = inner / span;
    real *mean = plane(row, MEAN), *bends = plane(row, BENDS), *scales = plane(row, SCALES);
    EACH (c, columns) {
        real sum = 0;
        for (int band = 0; band < TL_BANDS; band++) sum += plane(row, TL_LEVELS + band)[c];
        mean[c] = sum / TL_BANDS;
    }
    BARRIER();
    EACH (c, inner) bends[c] = size_of(mean[c] - mean[c + 3] - 3 * (mean[c + 1] - mean[c + 2]));
    BARRIER();
    EACH (i, samples) {
        int64_t c = (int64_t)i * inner / samples;
        plane(row, SAMPLES)[i] = bends[c];
        plane(row, ACTIVITIES)[i] = plane(row, TL_ACTIVITY)[c];
    }
    EACH (i, spans)
        plane(row, CALM)[i] =
            ranked(bends + (int64_t)i * (inner - span) / tl_max(spans - 1, 1), span, span / 2);
    BARRIER();
    EACH (i, 2) scales[i] = ranked(plane(row, SAMPLES + i), samples, i ? samples / 2 : samples / 4);
    BARRIER();
    real calmest = INFINITY;
    for (int i = 0; i < spans; i++) calmest = least(calmest, plane(row, CALM)[i] / (real)3.02);
    row->spread = least(scales[0] / (real)1.425, most(2 * calmest, (real)5e-4));
}

/* What stands out of the mean profile once its slope is gone, on which a median alone finds nothing. */
PROFILE_INLINE void find_excess(const striped_row *row)
{
    int columns = row->columns;
    real *mean = plane(row, MEAN), *slopes = plane(row, SLOPES), *detrended = plane(row, DETRENDED);
    real *excess = plane(row, EXCESS);
    EACH (c, columns) slopes[c] = c ? mean[c] - mean[c - 1] : 0;
    BARRIER();
    EACH (c, columns) excess[c] = slopes[c] - median_around(slopes, columns, c, row->width);
    BARRIER();
    EACH (once, 1) {
        real sum = 0;
        for (int c = 0; c < columns; c++) detrended[c] = sum += excess[c];
    }
    BARRIER();
    EACH (c, columns) excess[c] = detrended[c] - median_around(detrended, columns, c, row->large_width);
    BARRIER();
}

/* Columns that stand out together, and the flanks beside them, each of `flank` columns. */
typedef struct stripe_run {
    int first, count;
    int left, right, flank;
    real sign;
} stripe_run;

PROFILE_INLINE bool find_run(const striped_row *row, int column, real threshold, stripe_run *run)
{
    const real *excess = plane(row, EXCESS);
    real sign = excess[column] < 0 ? -1 : 1, peak = sign * excess[column];
    if (!(peak > threshold)) return false;
    int first = column, last = column;
    for (;;) {
        real edge = most(threshold / 2, peak / 4);
        if (first > 0 && sign * excess[first - 1] > edge)
            first--;
        else if (last + 1 < row->columns && sign * excess[last + 1] > edge)
            last++;
        else
            break;
        peak = most(peak, most(sign * excess[first], sign * excess[last]));
        if (last - first >= tl_min(row->large_width / 2, row->columns / 16)) return false;
    }
    int count = last - first + 1, blur = count > 1;
    run->first = first;
    run->count = count;
    run->flank = count == 1 ? 2 : count < 6 ? 5 : count / 2 + 2;
    run->left = first - blur - run->flank;
    run->right = last + blur + 1;
    run->sign = sign;
    return run->left >= 0 && run->right + run->flank <= row->columns;
}

/* The line through the means of a profile's two flanks. */
typedef struct flank_line {
    real start, level, slope;
} flank_line;

PROFILE_INLINE flank_line line_of(const real *profile, const stripe_run *run)
{
    real left = mean_of(profile + run->left, run->flank), right = mean_of(profile + run->right, run->flank);
    flank_line line = {(real)run->left + (real)(run->flank - 1) / 2, left,
                       (right - left) / (real)(run->right - run->left)};
    return line;
}

PROFILE_INLINE real line_at(flank_line line, real column)
{
    return line.level + line.slope * (column - line.start);
}

PROFILE_INLINE real height_of(const real *profile, const stripe_run *run)
{
    real middle = (real)run->first + (real)(run->count - 1) / 2;
    return run->sign * (mean_of(profile + run->first, run->count) - line_at(line_of(profile, run), middle));
}

/* The wall of a tube has the tube's inside on one flank, and so fails this. */
PROFILE_INLINE bool has_straight_flanks(const striped_row *row, const stripe_run *run, real height)
{
    const real *mean = plane(row, MEAN);
    flank_line line = line_of(mean, run);
    real squares = 0, allowed = height / 10 + (real)1.5 * row->spread;
    for (int i = 0; i < 2 * run->flank; i++) {
        int c = (i % 2 ? run->right : run->left) + i / 2;
        real misfit = mean[c] - line_at(line, (real)c);
        squares += misfit * misfit;
    }
    return height > 0 && squares <= allowed * allowed * (real)(2 * run->flank);
}

/* The columns on the other side of the axis from `first` to `last`, with a margin. None if the end is lower.
 */
PROFILE_INLINE void mirror_of(const striped_row *row, int first, int last, int ends[2])
{
    ends[0] = (int)least(most(2 * row->axis - (real)(last + 1), 0), (real)row->columns);
    ends[1] = (int)least(most(2 * row->axis - (real)(first - 3), 0), (real)row->columns);
}

/* What is centred on the axis shows on both sides of it. A fault of the detector does not. */
PROFILE_INLINE bool is_mirrored(const striped_row *row, const stripe_run *run)
{
    const real *excess = plane(row, EXCESS);
    int ends[2];
    mirror_of(row, run->first, run->first + run->count - 1, ends);
    if (ends[0] < run->first + run->count && ends[1] > run->first) return true;
    real opposite = 0;
    for (int c = ends[0]; c < ends[1]; c++) opposite += most(run->sign * excess[c], 0);
    return 2 * opposite > run->sign * mean_of(excess + run->first, run->count) * (real)run->count;
}

PROFILE_INLINE real strong_threshold(const striped_row *row)
{
    return 2 * row->snr * row->spread + (real)1e-3;
}

/* Sets the column's changes, and says if it is a strong stripe by itself. */
PROFILE_INLINE bool change_strong(const striped_row *row, int column)
{
    for (int band = 0; band < TL_BANDS; band++) plane(row, TL_CHANGES + band)[column] = 0;
    stripe_run run;
    if (!find_run(row, column, strong_threshold(row), &run)) return false;
    real height = height_of(plane(row, MEAN), &run), changes[TL_BANDS];
    if (!has_straight_flanks(row, &run, height) || is_mirrored(row, &run)) return false;
    for (int band = 0; band < TL_BANDS; band++) {
        const real *levels = plane(row, TL_LEVELS + band);
        /* A small object that turns round in these columns is missing from some of the bands. */
        if (run.count > 1 && height_of(levels, &run) < height / 3) return false;
        changes[band] = levels[column] - line_at(line_of(levels, &run), (real)column);
    }
    real usual = (ranked(changes, TL_BANDS, TL_BANDS / 2 - 1) + ranked(changes, TL_BANDS, TL_BANDS / 2)) / 2;
    for (int band = 0; band < TL_BANDS; band++)
        plane(row, TL_CHANGES + band)[column] = run.count == 1 ? changes[band] : usual;
    return run.count == 1;
}

/* How far a column's changed level lies above the line between its neighbours'. */
PROFILE_INLINE real bend_at(const striped_row *row, int band, int column)
{
    const real *level = plane(row, TL_LEVELS + band) + column,
               *change = plane(row, TL_CHANGES + band) + column;
    return level[0] - change[0] - (level[-1] - change[-1] + level[1] - change[1]) / 2;
}

/* A twin may be spread over two columns, or lie beside the detector. */
PROFILE_INLINE bool may_have_twin(const striped_row *row, int column, real height)
{
    const real *mean = plane(row, MEAN);
    int ends[2];
    mirror_of(row, column, column, ends);
    if (ends[0] < 1 || ends[1] >= row->columns) return true;
    if (ends[0] <= column && column < ends[1]) return true;
    for (int c = ends[0]; c + 1 < ends[1]; c++)
        if (2 * (mean[c] + mean[c + 1] - mean[c - 1] - mean[c + 2]) / height > 1) return true;
    return false;
}

/* One bad pixel bends the profile in every band, and each of its neighbours half as far the other way. An
 * edge bends it only twice, so this needs no straight flanks. */
PROFILE_INLINE bool is_spike(const striped_row *row, int column, real threshold)
{
    if (column < 2 || column + 2 >= row->columns) return false;
    const real sign = bend_at(row, 0, column) < 0 ? -1 : 1;
    real height = 0, left = 0, right = 0;
    for (int band = 0; band < TL_BANDS; band++) {
        real own = sign * bend_at(row, band, column);
        if (!(own > threshold)) return false;
        height += own / TL_BANDS;
        left -= sign * bend_at(row, band, column - 1) / TL_BANDS;
        right -= sign * bend_at(row, band, column + 1) / TL_BANDS;
    }
    return 4 * least(left, right) > height && 4 * most(left, right) < 3 * height &&
           !may_have_twin(row, column, sign * height);
}

/* Changes the spikes, and marks them in `found`. Neighbours are left, as each would read what the other
 * writes. */
PROFILE_INLINE void change_spikes(const striped_row *row, real *found)
{
    real *spikes = plane(row, SLOPES);
    BARRIER();
    EACH (c, row->columns) spikes[c] = is_spike(row, c, strong_threshold(row)) ? 1 : 0;
    BARRIER();
    EACH (c, row->columns) {
        if (spikes[c] == 0 || spikes[c - 1] != 0 || spikes[c + 1] != 0) continue;
        for (int band = 0; band < TL_BANDS; band++) plane(row, TL_CHANGES + band)[c] += bend_at(row, band, c);
        found[c] = 1;
    }
}

/* From the second lowest band to the second highest, which leaves out stray pixels. */
PROFILE_INLINE real range_of(const striped_row *row, int first_plane, int column)
{
    return plane(row, first_plane + TL_BANDS - 2)[column] - plane(row, first_plane + 1)[column];
}

/* A column that does not respond, or that fluctuates far more than those around it and opposite it. */
PROFILE_INLINE bool is_faulty(const striped_row *row, int column, bool is_stripe)
{
    if (is_stripe && -range_of(row, TL_CHANGES, column) > 3 * range_of(row, TL_LEVELS, column) + (real)0.01)
        return true;
    const real *activity = plane(row, TL_ACTIVITY), stillness = (real)1e-4;
    real own = activity[column],
         usual = median_around(activity, row->columns, column, row->width) + stillness;
    bool still = usual > 10 * stillness && own < usual / 50;
    if (!still && own <= (real)1.4 * usual) return false;

    int ends[2];
    mirror_of(row, column, column, ends);
    real calmest = usual, rival = usual;
    for (int c = ends[0]; c < ends[1]; c++) {
        if (c == column) continue;
        calmest = least(calmest, activity[c]);
        rival = most(rival, activity[c]);
    }
    if (still) return own < calmest / 10;
    if (is_stripe) return own > (real)1.25 * most(activity[column - 1], activity[column + 1]);
    if (column < 3 || column + 3 >= row->columns) return false;
    for (int step = 2; step <= 3; step++)
        rival = most(rival, most(activity[column - step], activity[column + step]));
    return own > row->snr * rival && own > (real)0.05;
}

/* Adds what departs from a smoothed median in most nearby bands. Departures past `limit` in the columns
 * around are more likely the object's, so there the change fades out, and is gone at twice that. */
PROFILE_INLINE void change_faint(const striped_row *row, int median_width, int mean_width, real limit)
{
    int columns = row->columns, count = TL_BANDS * columns;
    real *changes = plane(row, TL_CHANGES), *first = plane(row, TL_STRIPE_SCRATCH), *second = first + count;
    BARRIER();
    EACH (i, count) first[i] = plane(row, TL_LEVELS)[i] - changes[i];
    BARRIER();
    EACH (i, count) second[i] = median_around(first + (i - i % columns), columns, i % columns, median_width);
    BARRIER();
    EACH (i, count) first[i] -= mean_around(second + (i - i % columns), columns, i % columns, mean_width);
    BARRIER();
    EACH (i, count) {
        int c = i % columns;
        second[c * TL_BANDS + i / columns] =
            first[i] - median_around(first + (i - c), columns, c, row->width);
    }
    BARRIER();
    EACH (i, count) {
        int lowest = (int)tl_clamp(i / columns - NEAR_BANDS / 2, 0, TL_BANDS - NEAR_BANDS);
        first[i] = ranked(second + (i % columns * TL_BANDS + lowest), NEAR_BANDS, NEAR_BANDS / 2);
    }
    BARRIER();
    EACH (i, count) {
        int half = half_window(columns, i % columns, NEAR_COLUMNS);
        real largest = 0;
        for (int near = i - half; near <= i + half; near++)
            largest = most(largest, size_of(first[near]) / (near == i ? 2 : 1));
        changes[i] += row->trust * first[i] * within_unit(2 - largest / limit);
    }
}

/* From the planes TL_LEVELS and TL_ACTIVITY to TL_CHANGES and TL_FAULTY. */
PROFILE_INLINE void find_stripes(const tl_stripes *stripes, const tl_array *lines, int64_t index,
                                 real *planes)
{
    striped_row row = {planes,
                       (int)lines->shape[2],
                       stripes->width,
                       stripes->large_width,
                       stripes->snr,
                       stripes->axes[index],
                       0,
                       0};
    row.planes = planes;
    if (row.columns < LEAST_STRIPED_COLUMNS) {
        EACH (i, TL_BANDS * row.columns) plane(&row, TL_CHANGES)[i] = 0;
        EACH (c, row.columns) plane(&row, TL_FAULTY)[c] = 0;
        return;
    }
    measure_spread(&row);
    real noise = plane(&row, SCALES)[1] / (real)(1.95 * sqrt((double)lines->shape[0]));
    row.trust = within_unit(row.spread / (noise + (real)1e-7) - (real)1.5);
    find_excess(&row);
    real *marks = plane(&row, TL_FAULTY);
    EACH (c, row.columns) marks[c] = change_strong(&row, c) ? 1 : 0;
    /* A spike hides a smaller one that is two columns away, until it has gone. */
    for (int pass = 0; pass < 2; pass++) change_spikes(&row, marks);
    EACH (c, row.columns) marks[c] = is_faulty(&row, c, marks[c] != 0) ? 1 : 0;
    if (!(row.trust > 0)) return;
    change_faint(&row, 5, 5, row.snr * row.spread);
    change_faint(&row, row.width, row.width / 2 | 1, row.snr / 3 * row.spread);
}

/* The nearest sound column on each side of a faulty one, or one of them twice. False if there is none. */
PROFILE_INLINE bool find_sound_columns(const real *faulty, int columns, int column, int sound[2])
{
    for (int side = 0; side < 2; side++) {
        sound[side] = -1;
        for (int distance = TL_REPAIR_REACH; distance > 0; distance--) {
            int c = side ? column + distance : column - distance;
            if (c >= 0 && c < columns && faulty[c] == 0) sound[side] = c;
        }
    }
    for (int side = 0; side < 2; side++)
        if (sound[side] < 0) sound[side] = sound[1 - side];
    return sound[0] >= 0;
}

PROFILE_INLINE void bridge_column(float *line, int column, const int sound[2])
{
    real share = sound[1] > sound[0] ? (real)(column - sound[0]) / (real)(sound[1] - sound[0]) : 0;
    line[column] = (float)(line[sound[0]] + share * (line[sound[1]] - line[sound[0]]));
}
