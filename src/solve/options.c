#include "solve/options.h"

#include <tomolith/solve.h>

#define AT(field) offsetof(tl_solve_options, field)
#define A_COUNT(field) TL_OPTION_INTEGERS, AT(field), TL_NOT_NEGATIVE, INT32_MAX
#define AN_AMOUNT(field) TL_OPTION_REALS, AT(field), TL_NOT_NEGATIVE, INT32_MAX

static const char *const MODELS[] = {[TL_MODEL_AUTO] = "auto",
                                     [TL_MODEL_JOSEPH] = "joseph",
                                     [TL_MODEL_DISTANCE] = "distance",
                                     [TL_MODEL_SIDDON] = "siddon",
                                     [TL_MODEL_SAMPLED] = "sampled",
                                     [TL_MODEL_WARPED] = "warped",
                                     NULL};

const tl_option tl_solver_options[] = {
    {"iterations", "N", "For an iterative method (default: the method's own, or until it settles)",
     A_COUNT(iterations), .noun = "the number of iterations"},
    {"tolerance", "SHARE", "Stop once an iteration changes the volume by less than this",
     AN_AMOUNT(tolerance), .noun = "the tolerance"},
    {"subsets", "N", "Of the views, for sart and osem (default: up to 16)", A_COUNT(subsets),
     .noun = "the number of subsets"},
    {"strength", "MM", "Of the penalty (default: from the noise), or of cgls's damping (default 0)",
     AN_AMOUNT(strength), .noun = "the strength"},
    {"huber", "SLOPE", "Make tv's penalty quadratic below this change per mm", AN_AMOUNT(huber),
     .noun = "Huber's threshold"},
    {"threshold", "SLOPE", "The change per mm above which qggmrf keeps edges (default: from the noise)",
     AN_AMOUNT(threshold), .noun = "the threshold"},
    {"lower", "PER_MM", "The least that a voxel may hold, such as 0", TL_OPTION_REALS, AT(lower),
     .sign = TL_UNCHECKED},
    {"upper", "PER_MM", "The most that a voxel may hold", TL_OPTION_REALS, AT(upper), .sign = TL_UNCHECKED},
    {"weigh_by_counts", NULL, "Trust each ray by the share of photons that got through",
     .kind = TL_OPTION_SWITCH, AT(weigh_by_counts)},
    {"no_margins", NULL, "Take the object to lie within the grid", .kind = TL_OPTION_SWITCH, AT(no_margins)},
    {"model", "NAME", "The projector: auto (default), joseph, distance, warped, siddon or sampled",
     TL_OPTION_CHOICE, AT(model), .choices = MODELS},
    {"checkpoint_every", "SECONDS", "Keep the iterate this often, for --resume (default 180)",
     AN_AMOUNT(checkpoint_every), .noun = "the time between checkpoints", .traits = TL_NOT_REPEATED},
    {"checkpoint", "NRRD", NULL, TL_OPTION_PATH, AT(checkpoint), .traits = TL_NOT_REPEATED | TL_CALLER_ONLY},
    {"snapshots", "N", NULL, A_COUNT(snapshots), .noun = "the number of iterations between snapshots",
     .traits = TL_NOT_REPEATED | TL_CALLER_ONLY},
    {0},
};
