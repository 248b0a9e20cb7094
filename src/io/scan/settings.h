/* What a scan file says, checked key by key and for contradictions. */
#pragma once

#include "io/inputs.h"
#include "io/text.h"

typedef enum tl_key {
    TL_KEY_BEAM,
    TL_KEY_CLIP_RAYS,
    TL_KEY_VECTORS,
    /* From here to TL_KEY_ANGLE_FILE: what vectors replace. Matrices replace what follows them. */
    TL_KEY_PIXEL,
    TL_KEY_MATRICES,
    TL_KEY_SOURCE_TO_AXIS,
    TL_KEY_SOURCE_TO_DETECTOR,
    TL_KEY_FEED,
    TL_KEY_AXIS_TILT,
    TL_KEY_AXIS_COLUMN,
    TL_KEY_CENTRAL_ROW,
    TL_KEY_ROLL,
    TL_KEY_SLANT,
    TL_KEY_SHIFTS,
    TL_KEY_COUNT,
    TL_KEY_START,
    TL_KEY_RANGE,
    TL_KEY_LIST,
    TL_KEY_ANGLE_FILE,
    TL_KEY_ANGLE_UNIT,
    TL_KEY_COLUMNS,
    TL_KEY_ROWS,
    TL_KEY_CURVED,
    TL_KEY_SIZE,
    TL_KEY_VOXEL,
    TL_KEY_CENTRE,
    TL_KEY_PROJECTIONS,
    TL_KEY_FLATS,
    TL_KEY_DARKS,
    TL_KEY_FRAMES,
    TL_KEY_ALLOW_MISSING,
    TL_KEY_FLIP_ROWS,
    TL_KEY_FLIP_COLUMNS,
    TL_KEY_VALUES,
    TL_KEY_AIR,
    TL_KEY_RAW_TYPE,
    TL_KEY_RAW_HEADER,
    TL_KEY_END
} tl_key;

enum { TL_VIEW_NUMBERS = 12 };

/* Its keys are a job's options, and the job reads them. */
#define TL_RECIPE_TABLE "reconstruct"

/* The choices of `beam`. Those of `values` and `raw_type` are tl_values and tl_type. */
enum { TL_CHOICE_PARALLEL, TL_CHOICE_CONE, TL_CHOICE_FAN };
/* Those of `unit`. */
enum { TL_CHOICE_DEGREES, TL_CHOICE_RADIANS };

typedef struct tl_setting {
    int line; /* 0 if the key is not set, and -1 if no line of a scan file set it */
    bool is_auto;
    bool has_assumed_sign; /* a scanner's file gives only its size */
    double *numbers;       /* one number stands for all of a pair or triple; a choice is its index */
    int64_t count, width;  /* the second is of the rows, if it is a list of lists */
    char *path;            /* as seen from the working folder */
} tl_setting;

/* What the caller will replace, which a scanner's file then need not supply. */
typedef struct tl_settings_request {
    const char *projections; /* or NULL */
    bool moves_axis;
    bool gives_distances; /* so it will call tl_check_beam itself */
} tl_settings_request;

/* Without a scan file, it is zeroed but for the path of the data. */
typedef struct tl_settings {
    char *path;
    tl_setting of[TL_KEY_END];
    tl_settings_request request;
    bool has_recipe;
    bool lacks_projections;  /* a scanner's file names some, but none are there */
    bool knows_first_number; /* with which a scanner's images begin */
    int first_number;
    double hardening[4]; /* a scanner's polynomial, as in tl_corrections */
    int64_t hardening_terms;
    tl_notes notes;
    tl_notes unapplied; /* a scanner's settings that change its own picture, but not ours */
    tl_inputs inputs;   /* the files that they came from, beyond `path` and those that keys name */
} tl_settings;

/* `path` is a scan file, a scanner's file or its folder, or projections that describe their own scan.
 * `settings` starts zeroed, but for its request. Free it even if this fails. */
tl_status tl_settings_load(const char *path, tl_settings *settings, tl_error *error);
void tl_settings_free(tl_settings *settings);

/* Fails unless the beam and the distances go together. */
tl_status tl_check_beam(const tl_settings *settings, tl_error *error);

static inline bool tl_has(const tl_settings *settings, tl_key key) { return settings->of[key].line != 0; }

/* The key that would give each view's geometry in full, in place of angles. */
static inline tl_key tl_key_of_views(const tl_settings *settings)
{
    return tl_has(settings, TL_KEY_MATRICES) ? TL_KEY_MATRICES : TL_KEY_VECTORS;
}

static inline bool tl_places_views(const tl_settings *settings)
{
    return tl_has(settings, tl_key_of_views(settings));
}

static inline double tl_setting_or(const tl_settings *settings, tl_key key, int index, double fallback)
{
    const tl_setting *setting = &settings->of[key];
    return setting->numbers ? setting->numbers[setting->count == 1 ? 0 : index] : fallback;
}

static inline bool tl_is_on(const tl_settings *settings, tl_key key)
{
    return tl_setting_or(settings, key, 0, 0) != 0;
}

/* These replace what the file says of a key. */
tl_status tl_set_numbers(tl_settings *settings, tl_key key, const double *numbers, int64_t count,
                         tl_error *error);
void tl_set_auto(tl_settings *settings, tl_key key);
/* The settings take `path` over. */
void tl_set_path(tl_settings *settings, tl_key key, char *path);

/* As tl_set_numbers, for a user's numbers: they must pass as the key's own would. */
tl_status tl_override_numbers(tl_settings *settings, tl_key key, const double *numbers, int64_t count,
                              tl_error *error);

static inline tl_status tl_set_number(tl_settings *settings, tl_key key, double number, tl_error *error)
{
    return tl_set_numbers(settings, key, &number, 1, error);
}

/* Fails with "file, line n: key " and then the complaint. */
__attribute__((format(printf, 4, 5))) tl_status tl_refuse_setting(const tl_settings *settings, tl_key key,
                                                                  tl_error *error, const char *format, ...);
