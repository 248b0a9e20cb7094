/* A geometry on trial: the stated scan, and what has been changed in it. */
#pragma once

#include "geometry/scan.h"

/* The ways in which a view can change. The first three are the columns of a table of shifts. */
typedef enum tl_mode {
    TL_MODE_COLUMN = TL_SHIFT_COLUMN, /* in pixels */
    TL_MODE_ROW = TL_SHIFT_ROW,
    TL_MODE_TURN = TL_SHIFT_TURN, /* in degrees, as are the next two */
    TL_MODE_SLANT,
    TL_MODE_TILT,
    TL_MODE_RANGE,    /* stretches the angles by this share */
    TL_MODE_DISTANCE, /* the logarithm of a factor on both distances */
    TL_MODES
} tl_mode;

typedef struct tl_changes {
    double common[TL_MODES];            /* to all views */
    double (*shifts)[TL_SHIFT_NUMBERS]; /* [views] */
} tl_changes;

typedef enum tl_shifting { TL_SHIFTS_NONE, TL_SHIFTS_SMOOTH, TL_SHIFTS_EACH } tl_shifting;

/* Which changes a fit may make. */
typedef struct tl_freedom {
    bool common[TL_MODES];
    tl_shifting shifts[TL_SHIFT_NUMBERS];
} tl_freedom;

typedef struct tl_trial {
    const tl_scan *stated;
    bool reversed;
    tl_changes changes;
} tl_trial;

/* Smooth shifts are polynomials in the view's number, with this many terms. */
enum { TL_DRIFT_TERMS = 9 };

/* Legendre's, from the constant on. Those that so few views cannot carry are zero. */
void tl_drift_terms(int64_t view, int64_t views, double terms[TL_DRIFT_TERMS]);

/* Zeros. Free `shifts`. */
tl_status tl_changes_init(tl_changes *changes, int64_t views, tl_error *error);
void tl_clear_changes(tl_changes *changes, int64_t views);
void tl_add_changes(tl_changes *to, double times, const tl_changes *from, int64_t views);

static inline double tl_change_of_view(const tl_changes *changes, int64_t view, int mode)
{
    return changes->common[mode] + (mode < TL_SHIFT_NUMBERS ? changes->shifts[view][mode] : 0);
}

static inline bool tl_frees_mode(const tl_freedom *freedom, int mode)
{
    return freedom->common[mode] || (mode < TL_SHIFT_NUMBERS && freedom->shifts[mode] != TL_SHIFTS_NONE);
}

/* A trial stretches the angles about their middle, which turns the object least. */
double tl_degrees_per_stretch(const tl_trial *trial, int64_t view);

tl_status tl_scan_of_trial(const tl_trial *trial, tl_scan **scan, tl_error *error);

/* Sets one column of `smooth` to the drift that is nearest to that of `changes`. They may be the same. */
void tl_smooth_shifts(const tl_changes *changes, int64_t views, int column, tl_changes *smooth);

/* Takes out of the shifts what a motion of the whole object would do, and adds that motion to `place`. Their
 * means go to the axis and the roll, where those are free. */
tl_status tl_fix_gauge(tl_trial *trial, const tl_freedom *freedom, double place[3], tl_error *error);
