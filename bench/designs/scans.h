/* Seventeen kinds of scan that users have. */
#pragma once

#include "core/numbers.h"
#include "core/status.h"

extern "C" {
#include "geometry/scan.h"
}

#include <vector>

struct Kind {
    const char *name;
    tl_grid grid;
    struct {
        int64_t views;
        double range, start;
    } turn;
    struct {
        int64_t columns, rows;
        double width, height;
    } detector;
    double source_to_axis, source_to_detector; /* zeros for a parallel beam */
    enum Feature { PLAIN, ROLL, WOBBLE, TILT, FEED, AXIS_COLUMN, FIXED_DETECTOR } feature;
    double amount;
};

/* clang-format off */
static const Kind KINDS[] = {
    {"cone-512", {{512, 512, 512}, {1, 1, 1}, {}}, {720, 360, 0}, {768, 768, 1.5, 1.5}, 1024, 1536, Kind::PLAIN, 0},
    {"walnut", {{501, 501, 501}, {0.1, 0.1, 0.1}, {}}, {1200, 360, 0}, {768, 972, 0.1496, 0.1496}, 66, 199, Kind::PLAIN, 0},
    {"walnut-rolled", {{501, 501, 501}, {0.1, 0.1, 0.1}, {}}, {1200, 360, 0}, {768, 972, 0.1496, 0.1496}, 66, 199, Kind::ROLL, 0.3},
    {"lab-rolled", {{1000, 1000, 500}, {0.06, 0.06, 0.06}, {}}, {1000, 360, 0}, {1000, 500, 0.4, 0.4}, 150, 1000, Kind::ROLL, 0.2},
    {"half-fan", {{512, 512, 200}, {0.9, 0.9, 1}, {}}, {656, 360, 0}, {1024, 768, 0.388, 0.388}, 1000, 1500, Kind::AXIS_COLUMN, 130},
    {"c-arm", {{512, 512, 512}, {0.5, 0.5, 0.5}, {}}, {496, 200, 0}, {1248, 960, 0.32, 0.32}, 785, 1200, Kind::WOBBLE, 0.2},
    {"helix", {{512, 512, 192}, {0.7, 0.7, 1}, {}}, {6912, 2160, 0}, {736, 64, 1.286, 1.095}, 595, 1085.6, Kind::FEED, 38},
    {"tomosynthesis", {{2400, 60, 1600}, {0.1, 1, 0.1}, {}}, {25, 50 * 25 / 24., -25}, {3584, 2816, 0.085, 0.085}, 620, 665, Kind::FIXED_DETECTOR, 0},
    {"laminography", {{1024, 1024, 128}, {1, 1, 1}, {}}, {900, 360, 0}, {1024, 1024, 1, 1}, 0, 0, Kind::TILT, 30},
    {"sparse", {{512, 512, 512}, {1, 1, 1}, {}}, {45, 360, 0}, {768, 768, 1.5, 1.5}, 1024, 1536, Kind::PLAIN, 0},
    {"coarse-grid", {{192, 192, 192}, {8 / 3., 8 / 3., 8 / 3.}, {}}, {720, 360, 0}, {768, 768, 1.5, 1.5}, 1024, 1536, Kind::PLAIN, 0},
    {"fine-grid", {{512, 512, 512}, {1, 1, 1}, {}}, {720, 360, 0}, {256, 256, 4.5, 4.5}, 1024, 1536, Kind::PLAIN, 0},
    {"wide-cone", {{384, 384, 384}, {1, 1, 1}, {}}, {720, 360, 0}, {768, 768, 2, 2}, 400, 800, Kind::PLAIN, 0},
    {"tilt-series", {{1024, 300, 1024}, {1, 1, 1}, {}}, {41, 123, -60}, {1024, 1024, 1, 1}, 0, 0, Kind::WOBBLE, 1},
    {"parallel-rolled", {{1024, 1024, 256}, {1, 1, 1}, {}}, {900, 180, 0}, {1024, 256, 1, 1}, 0, 0, Kind::ROLL, 0.1},
    {"parallel-coarse", {{1024, 1024, 128}, {2, 2, 2}, {}}, {900, 180, 0}, {2048, 256, 1, 1}, 0, 0, Kind::PLAIN, 0},
    {"small-cone", {{128, 128, 128}, {1, 1, 1}, {}}, {120, 360, 0}, {160, 160, 1.5, 1.5}, 400, 600, Kind::PLAIN, 0},
};
/* clang-format on */

/* Turns a view about the origin by a small rotation, which changes smoothly as `progress` goes from 0 to 1.
 */
inline void wobble(tl_view &view, double degrees, double progress)
{
    const tl_vector turn = {sin(9 * progress), sin(15.3 * progress + 1), sin(5.4 * progress + 2)},
                    axis = tl_unit(turn);
    const double angle = tl_radians(degrees) * tl_length(turn);
    for (tl_vector *vector : {&view.source, &view.centre, &view.column_step, &view.row_step}) {
        const tl_vector sideways = tl_cross(axis, *vector);
        *vector = tl_moved(tl_moved(*vector, sin(angle), sideways), 1 - cos(angle), tl_cross(axis, sideways));
    }
}

inline tl_status make_scan(const Kind &kind, tl_scan **scan, tl_error *error)
{
    std::vector<double> degrees(kind.turn.views);
    for (size_t view = 0; view < degrees.size(); view++)
        degrees[view] = kind.turn.start + kind.turn.range * (double)view / (double)degrees.size();
    tl_scan_options options = tl_scan_defaults();
    options.beam = kind.source_to_axis > 0 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
    options.views = kind.turn.views, options.degrees = degrees.data();
    options.columns = kind.detector.columns, options.rows = kind.detector.rows;
    options.pixel[0] = kind.detector.width, options.pixel[1] = kind.detector.height;
    options.source_to_axis = kind.source_to_axis, options.source_to_detector = kind.source_to_detector;
    if (kind.feature == Kind::ROLL) options.roll_degrees = kind.amount;
    if (kind.feature == Kind::TILT) options.axis_tilt_degrees = kind.amount;
    if (kind.feature == Kind::FEED) options.feed = kind.amount;
    if (kind.feature == Kind::AXIS_COLUMN) options.axis_column = kind.amount;
    tl_scan *orbit = nullptr;
    TL_TRY(tl_scan_create(&options, &orbit, error));
    std::vector<tl_view> views(orbit->views, orbit->views + options.views);
    const tl_view front = tl_view_at(&orbit->options, 0, 0);
    for (size_t i = 0; i < views.size(); i++) {
        if (kind.feature == Kind::WOBBLE)
            wobble(views[i], kind.amount, (double)i / (double)(views.size() - 1));
        if (kind.feature == Kind::FIXED_DETECTOR)
            views[i] = {views[i].source, front.centre, front.column_step, front.row_step};
    }
    const tl_status status = tl_scan_with_views(orbit, views.data(), options.views, scan, error);
    tl_scan_free(orbit);
    return status;
}
