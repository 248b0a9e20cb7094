#include "ops/correct/options.h"

#include "backend/correcting.h"

#define AT(field) offsetof(tl_corrections, field)
#define A_FLOAT(field) TL_OPTION_REALS, AT(field), TL_NOT_NEGATIVE, .most = FLT_MAX

const tl_option tl_correction_options[] = {
    {"crop_columns", "A:B", "Use only detector columns A to B - 1", .kind = TL_OPTION_RANGE,
     AT(crop_columns)},
    {"crop_rows", "A:B", "Use only detector rows A to B - 1", .kind = TL_OPTION_RANGE, AT(crop_rows)},
    {"flats_at", "N,N,...", "The flats are equal groups, taken after these numbers of views",
     TL_OPTION_INTEGERS, AT(flats_at), .length_offset = AT(flat_groups)},
    {"zingers", "T", "Replace pixels whose line integral is T below their neighbours'", A_FLOAT(zingers),
     .noun = "the threshold for zingers"},
    {"dead_pixels", "T", "Replace pixels whose line integral is T above their neighbours'",
     A_FLOAT(dead_pixels), .noun = "the threshold for dead pixels"},
    {"air_columns", "LEFT,RIGHT", "Follow the beam's intensity in this many columns at each side",
     TL_OPTION_INTEGERS, AT(air_columns), .count = 2, .traits = TL_ONE_FOR_ALL},
    {"bin", "N", "Average N x N pixels, with voxels N times as large", TL_OPTION_INTEGERS, AT(bin),
     TL_POSITIVE, .noun = "the bin"},
    {"rings", NULL, "Remove rings", .kind = TL_OPTION_SWITCH, AT(rings)},
    {"ring_widths", "NARROW,LARGE", "With --rings: its two windows, in columns (default 21,61)",
     TL_OPTION_INTEGERS, AT(ring_width), .count = 2, .needs = "rings"},
    {"ring_snr", "R", "With --rings: how far a large stripe stands out (default 3)", TL_OPTION_REALS,
     AT(ring_snr), TL_UNCHECKED, .needs = "rings"},
    {"paganin", "RATIO", "Retrieve the phase, for a material with this delta over beta",
     A_FLOAT(delta_over_beta), .noun = "delta over beta"},
    {"energy", "KEV", "With --paganin: the beam's energy", A_FLOAT(energy_kev), .needs = "paganin",
     .noun = "the energy"},
    {"propagation", "MM", "With --paganin: from the object to the detector (a cone has its own)",
     A_FLOAT(propagation), .needs = "paganin", .noun = "the propagation distance"},
    {"metal", "PER_MM", "Reduce the streaks of metal, which attenuates more than this; or auto",
     A_FLOAT(metal), .other_offset = AT(auto_metal), .noun = "the threshold for metal"},
    {"hardening", "A,B,...", "Turn each line integral p into A p + B p^2 + ...; or auto, or none",
     TL_OPTION_REALS, AT(hardening), TL_FINITE, FLT_MAX, TL_MOST_TERMS, AT(hardening_terms),
     AT(auto_hardening), .noun = "a hardening coefficient"},

    {"ring_width", "N", NULL, TL_OPTION_INTEGERS, AT(ring_width), .traits = TL_ALIAS},
    {"large_ring_width", "N", NULL, TL_OPTION_INTEGERS, AT(large_ring_width), .traits = TL_ALIAS},
    {"delta_over_beta", "RATIO", NULL, A_FLOAT(delta_over_beta), .traits = TL_ALIAS},
    {"energy_kev", "KEV", NULL, A_FLOAT(energy_kev), .traits = TL_ALIAS},
    {0},
};

bool tl_corrects_values(const tl_corrections *given)
{
    const tl_corrections defaults = tl_corrections_defaults();
    TL_EACH_OPTION(row, tl_correction_options)
    {
        const bool crops = row->offset == AT(crop_columns) || row->offset == AT(crop_rows);
        const bool is_step = !crops && !row->needs && !(row->traits & TL_ALIAS);
        if (is_step && tl_option_is_used(row, given, &defaults)) return true;
    }
    return false;
}

uint64_t tl_mix_later_corrections(uint64_t print, const tl_corrections *given)
{
    const tl_corrections defaults = tl_corrections_defaults();
    return tl_mix_later_options(print, tl_correction_options, given, &defaults,
                                " crop_columns crop_rows flats_at zingers dead_pixels air_columns bin rings "
                                "ring_widths ring_snr paganin energy propagation hardening ");
}
