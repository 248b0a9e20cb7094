/* Every option of a job, by group. Corrections and solvers keep their own tables. */
#include "core/array.h"
#include "core/numbers.h"
#include "estimate/calibrate/calibrate.h"
#include "job/job.h"
#include "ops/correct/options.h"
#include "solve/options.h"

#define AT(field) offsetof(tl_job_settings, field)
#define A_SWITCH(field) .kind = TL_OPTION_SWITCH, AT(field)
#define A_PATH(field) .kind = TL_OPTION_PATH, AT(field)
#define A_TRIPLE .count = 3, .traits = TL_ONE_FOR_ALL
#define OF_FILES .traits = TL_NEEDS_FILES
#define WORDS(...)                                                                                           \
    .choices = (const char *const[]) { __VA_ARGS__, NULL }

const char *const tl_start_words[] = {
    [TL_START_AUTO] = "auto", [TL_START_BLANK] = "blank", [TL_START_FBP] = "fbp", NULL};

static const tl_option SCAN[] = {
    {"scan", "FILE", "The scan file, where INPUT is not one", A_PATH(scan.scan_file), OF_FILES},
    {"source_to_axis", "MM", "With the next, it makes the beam a cone", TL_OPTION_REALS,
     AT(scan.source_to_axis), TL_POSITIVE, OF_FILES},
    {"source_to_detector", "MM", "From the source to the detector", TL_OPTION_REALS,
     AT(scan.source_to_detector), TL_POSITIVE, OF_FILES},
    {"pixel", "MM", "The detector's pixel size, or WIDTH,HEIGHT", TL_OPTION_REALS, AT(scan.pixel),
     TL_POSITIVE, .count = 2, .traits = TL_NEEDS_FILES | TL_ONE_FOR_ALL},
    {"range", "DEGREES", "What the views span, without its end (default 360 for a cone, or else 180)",
     TL_OPTION_REALS, AT(scan.range_degrees), OF_FILES},
    {"axis_column", "C", "The detector column that the axis lands on, or auto", TL_OPTION_REALS,
     AT(scan.axis_column), .other_offset = AT(scan.auto_axis_column)},
    {"roll", "DEGREES", "The detector's roll, from columns towards rows, or auto", TL_OPTION_REALS,
     AT(scan.roll_degrees), .other_offset = AT(scan.auto_roll)},
    {"central_row", "R", "The detector row that the central ray lands on", TL_OPTION_REALS,
     AT(scan.central_row), OF_FILES},
    {"flip_rows", NULL, "Reverse the rows, as for pictures whose top row comes first",
     A_SWITCH(scan.flip_rows), OF_FILES},
    {"flip_columns", NULL, "Reverse the columns", A_SWITCH(scan.flip_columns), OF_FILES},
    {"flats", "FILES|N", "A file, folder or quoted pattern, or what every pixel reads", A_PATH(scan.flats),
     .other_offset = AT(scan.flat_value)},
    {"darks", "FILES|N", "The same for the darks", A_PATH(scan.darks), .other_offset = AT(scan.dark_value)},
    {"air", "N", "What air reads, where there are no flats (default: estimated)", TL_OPTION_REALS,
     AT(scan.air), .sign = TL_NOT_NEGATIVE},
    {"values", "KIND", "auto (default), intensities or line_integrals", TL_OPTION_CHOICE, AT(scan.values),
     WORDS("auto", "intensities", "line_integrals")},
    {"allow_missing", NULL, "Go on without the frames that a series lacks", A_SWITCH(scan.allow_missing),
     OF_FILES},
    {0},
};

static const tl_option CALIBRATION[] = {
    {"calibrate", NULL, "First fit the geometry to the projections", A_SWITCH(calibrates)},
    {"find", "A,B", "What to fit, of axis, roll, sense, slant, tilt, range, distance, drift and views",
     TL_OPTION_SET, AT(calibration.find), .choices = tl_quantity_words, .needs = "calibrate"},
    {0},
};

static const tl_option VOLUME[] = {
    {"method", "NAME", "fbp (default; FDK for a cone), sirt, sart, cgls, mlem, osem, tv or qggmrf",
     TL_OPTION_CHOICE, AT(method), WORDS("fbp", "sirt", "sart", "cgls", "mlem", "osem", "tv", "qggmrf")},
    {"size", "X,Y,Z", "Voxels along each axis", TL_OPTION_INTEGERS, AT(region.size), TL_POSITIVE, A_TRIPLE},
    {"voxel", "X,Y,Z", "Voxel size in mm, or one number for cubes; without --size, the extent stays",
     TL_OPTION_REALS, AT(region.voxel), TL_POSITIVE, A_TRIPLE},
    {"centre", "X,Y,Z", "The volume's centre, in mm", TL_OPTION_REALS, AT(region.centre), A_TRIPLE},
    {"slices", "A:B", "Only slices A to B - 1 of the volume", .kind = TL_OPTION_RANGE, AT(slices)},
    {"rotate", "X,Y,Z", "Degrees to turn the object about the volume's centre: about x, then y, then z",
     TL_OPTION_REALS, AT(rotate), A_TRIPLE},
    {"like", "FILE", "An image whose grid and directions the volume takes", A_PATH(like)},
    {0},
};

static const tl_option FBP[] = {
    {"filter", "NAME", "ramp (default), shepp-logan, cosine, hamming, hann or parzen", TL_OPTION_CHOICE,
     AT(fbp.filter), WORDS("ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen")},
    {"cutoff", "SHARE", "Where the filter ends, as a share of the Nyquist frequency (default 1)",
     TL_OPTION_REALS, AT(fbp.cutoff), TL_POSITIVE, .most = 1},
    {"padding", "NAME", "edge (default) continues each row from its value and slope; fade or zero",
     TL_OPTION_CHOICE, AT(fbp.padding), WORDS("edge", "zero", "fade")},
    {"mask", NULL, "Make zero the voxels that lack rays", A_SWITCH(fbp.mask)},
    {"precision", "NAME", "exact (default), or texture for a GPU's texture unit", TL_OPTION_CHOICE,
     AT(fbp.precision), WORDS("exact", "texture")},
    {"backprojection", "NAME", "auto (default), direct, or fourier for a parallel beam", TL_OPTION_CHOICE,
     AT(fbp.backprojection), WORDS("auto", "direct", "fourier")},
    {0},
};

static const tl_option SOLVER_FILES[] = {
    {"support", "FILE", "A volume or one slice; the result is zero where it is", A_PATH(support)},
    {"weights", "FILE", "For each ray, or for one view; 0 leaves a ray out", A_PATH(weights)},
    {"start", "FILE", "The first volume, or fbp or blank (default: fbp for tv and qggmrf)", A_PATH(start),
     .choices = tl_start_words},
    {"convergence", "PNG", "Also write a plot of the residual", A_PATH(convergence),
     .traits = TL_NOT_REPEATED},
    {0},
};

static const tl_option OUTPUT[] = {
    {"type", "TYPE", "float32 (default); uint8 or uint16, over a window; or int16, for Hounsfield units",
     TL_OPTION_CHOICE, AT(file.type), .choices = tl_type_names},
    {"window", "LOW,HIGH", "The values at the ends of uint8 or uint16 (default: from the volume)",
     TL_OPTION_REALS, AT(file.window), .count = 2},
    {"hounsfield", NULL, "Write Hounsfield units in place of attenuation per mm", A_SWITCH(hounsfield)},
    {"water", "PER_MM", "The attenuation of water, for --hounsfield (default 0.02)", TL_OPTION_REALS,
     AT(file.water), TL_POSITIVE, .needs = "hounsfield"},
    {"preview", "PNG", "Also write a picture of three slices", A_PATH(file.preview),
     .traits = TL_NOT_REPEATED},
    {"resume", NULL, "Go on from where an interrupted run of this command stopped", A_SWITCH(file.resume),
     .traits = TL_NOT_REPEATED | TL_CALLER_ONLY},
    {"overwrite", NULL, NULL, A_SWITCH(file.overwrite), .traits = TL_NOT_REPEATED | TL_CALLER_ONLY},
    {0},
};

static const tl_job_slot GROUPS[] = {
    {SCAN, .group = "scan"},
    {CALIBRATION, .group = "calibration"},
    {VOLUME, .group = "volume"},
    {tl_correction_options, "corrections", .base = AT(corrections)},
    {FBP, .group = "fbp"},
    {tl_solver_options, "iterative", .base = AT(solver)},
    {SOLVER_FILES, .group = "iterative"},
    {OUTPUT, .group = "output"},
};

tl_job_settings tl_job_default_settings(void)
{
    return (tl_job_settings){.scan = tl_dataset_defaults(),
                             .calibration = tl_calibrate_defaults(),
                             .corrections = tl_corrections_defaults(),
                             .fbp = tl_reconstruct_defaults(),
                             .solver = tl_solve_defaults(),
                             .file = tl_volume_file_defaults(),
                             .region = tl_grid_defaults()};
}

bool tl_job_slot_at(int32_t index, tl_job_slot *slot)
{
    for (size_t group = 0; group < TL_COUNT_OF(GROUPS); group++)
        for (*slot = GROUPS[group]; slot->row->name; slot->row++)
            if (index-- == 0) return true;
    *slot = (tl_job_slot){0};
    return false;
}

bool tl_job_option(int32_t index, tl_option_info *info)
{
    tl_job_slot slot;
    if (!tl_job_slot_at(index, &slot)) return false;
    *info = (tl_option_info){slot.row->name, slot.group, slot.row->value, slot.row->help};
    return true;
}

uint64_t tl_mix_later_fbp_options(uint64_t print, const tl_reconstruct_options *options)
{
    const tl_job_settings defaults = tl_job_default_settings(), given = {.fbp = *options};
    /* A draft notes the back projection that it took, whichever word led to it. */
    return tl_mix_later_options(print, FBP, &given, &defaults,
                                " filter cutoff padding precision backprojection ");
}
