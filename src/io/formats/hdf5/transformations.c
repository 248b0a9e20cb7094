/* In NeXus's frame, z is the beam and y is up. The ESRF's files before version 2 have the beam along x and z
 * up.
 */
#include "io/formats/hdf5/scan.h"

#include "geometry/vector.h"
#include "io/path.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_LINKS = 64 };

/* A turn of less than this moves no pixel of 4,000 by a fifth. */
static const double LEAST_DEGREES = 0.005;

typedef struct orientation {
    tl_hdf5_scan *scan;
    const char *group;
    bool is_old_frame;
    tl_vector across, up; /* the detector's own axes, as far as they have been turned */
    int links;
    tl_status status;
    tl_error fault;
} orientation;

/* What `holder` depends on: a name beside it or from the root, or an empty one at the end of the chain. */
static tl_hdf5_name follow(tl_hdf5_file *file, const char *holder, const char *target)
{
    if (!*target || strcmp(target, ".") == 0) return (tl_hdf5_name){""};
    if (*target != '/') return tl_hdf5_beside(holder, target);
    /* Behind a link, the root is that of another file. So the entry is tried under the name that it has here.
     */
    tl_hdf5_name entry = tl_hdf5_beside(holder, "");
    const char *within = strchr(target + 1, '/');
    char *end = strchr(entry.text + 1, '/');
    if (tl_hdf5_has(file, target) || !within || !end) return tl_hdf5_beside("", target);
    *end = 0;
    entry = tl_hdf5_inside(entry.text, within + 1);
    return tl_hdf5_has(file, entry.text) ? entry : tl_hdf5_beside("", target);
}

static tl_hdf5_name first_link(tl_hdf5_file *file, const char *sibling)
{
    return follow(file, sibling, tl_hdf5_string(file, tl_hdf5_beside(sibling, "depends_on").text).text);
}

static tl_hdf5_name next_link(tl_hdf5_file *file, const char *name)
{
    return follow(file, name, tl_hdf5_text_attribute(file, name, "depends_on").text);
}

static bool is_old_frame(tl_hdf5_file *file, const char *data)
{
    tl_hdf5_name entry = tl_hdf5_beside(data, "");
    char *instrument = strstr(entry.text, "/instrument/");
    if (instrument) instrument[1] = 0;
    const tl_hdf5_name stated = tl_hdf5_text_attribute(file, entry.text, "NeXus_Coordinate_System");
    double version = 2;
    tl_hdf5_number_attribute(file, entry.text, "version", 1, &version);
    return *stated.text ? tl_same_word(stated.text, "ESRF") : version < 2;
}

/* Whether it is a rotation. `axis` is then a unit vector in NeXus's frame, or not finite. */
static bool find_axis(tl_hdf5_file *file, const char *name, bool in_old_frame, tl_vector *axis)
{
    const char *leaf = tl_base_name(name);
    const bool is_named = tl_word_is_among(leaf, "rx ry rz");
    const tl_hdf5_name kind = tl_hdf5_text_attribute(file, name, "transformation_type");
    if (*kind.text ? !tl_same_word(kind.text, "rotation") : !is_named) return false;
    double v[3] = {0};
    if (!tl_hdf5_number_attribute(file, name, "vector", 3, v) && is_named) v[tl_lower(leaf[1]) - 'x'] = 1;
    *axis = in_old_frame ? (tl_vector){v[1], v[2], v[0]} : (tl_vector){v[0], v[1], v[2]};
    *axis = tl_scaled(*axis, 1 / tl_length(*axis));
    return true;
}

static tl_vector turned(tl_vector v, tl_vector axis, double degrees)
{
    const double cosine = cos(tl_radians(degrees)), sine = sin(tl_radians(degrees));
    return tl_moved(tl_moved(tl_scaled(v, cosine), sine, tl_cross(axis, v)), tl_dot(axis, v) * (1 - cosine),
                    axis);
}

static tl_status apply_link(orientation *self, const char *name)
{
    tl_hdf5_file *file = &self->scan->file;
    if (++self->links > MOST_LINKS)
        return TL_FAIL(&self->fault, TL_ERROR_INPUT,
                       "the transformations of %s form a loop, or are past the limit of %d", self->group,
                       MOST_LINKS);
    if (tl_hdf5_shape(file, name, (int64_t[3]){0}) < 0)
        return tl_hdf5_refuse_dataset(file, name, &self->fault);
    tl_vector axis;
    if (!find_axis(file, name, self->is_old_frame, &axis)) return TL_OK;
    double *values = NULL, spread = 0;
    int64_t count = 0;
    const tl_status status = tl_hdf5_load_numbers(file, name, &values, &count, &self->fault);
    const double unit = tl_hdf5_angle_unit(file, name), scale = unit > 0 ? unit : 1;
    const double degrees = count > 0 ? scale * values[0] : 0;
    for (int64_t i = 0; i < count; i++) spread = fmax(spread, fabs(scale * values[i] - degrees));
    free(values);
    TL_TRY(status);
    if (spread > LEAST_DEGREES)
        tl_note(&self->scan->stored->notes, "the detector stands still, though %s changes", name);
    if (degrees == 0) return TL_OK;
    if (!isfinite(degrees + tl_length(axis)))
        return TL_FAIL(&self->fault, TL_ERROR_INPUT, "the rotation %s lacks a finite angle or a vector",
                       name);
    self->across = turned(self->across, axis, degrees);
    self->up = turned(self->up, axis, degrees);
    return TL_OK;
}

static bool apply_member(void *user, const char *name, bool is_own)
{
    (void)is_own;
    orientation *self = user;
    tl_hdf5_file *file = &self->scan->file;
    if (tl_hdf5_shape(file, name, (int64_t[3]){0}) >= 0 || tl_hdf5_is_unreachable(file, name))
        self->status = apply_link(self, name);
    return self->status != TL_OK;
}

/* The ESRF names no chain. Its members are half turns about the axes, whose order does not matter. */
static tl_status turn_detector(orientation *self, const char *data)
{
    tl_hdf5_file *file = &self->scan->file;
    const tl_hdf5_name members = tl_hdf5_beside(data, "transformations");
    if (*tl_hdf5_string(file, tl_hdf5_beside(data, "depends_on").text).text) {
        for (tl_hdf5_name link = first_link(file, data); *link.text; link = next_link(file, link.text))
            TL_TRY(apply_link(self, link.text));
        return TL_OK;
    }
    if (tl_hdf5_is_unreachable(file, members.text))
        return tl_hdf5_refuse_dataset(file, members.text, &self->fault);
    self->is_old_frame = is_old_frame(file, data);
    TL_TRY(tl_hdf5_walk(file, tl_hdf5_inside(members.text, "").text, apply_member, self, &self->fault));
    return self->status;
}

static tl_status read_flag(orientation *self, const char *field, bool *is_set)
{
    tl_hdf5_file *file = &self->scan->file;
    const tl_hdf5_name name = tl_hdf5_inside(self->group, field);
    if (tl_hdf5_is_unreachable(file, name.text)) return tl_hdf5_refuse_dataset(file, name.text, &self->fault);
    *is_set =
        tl_hdf5_number(file, name.text, 0) != 0 || tl_same_word(tl_hdf5_string(file, name.text).text, "true");
    return TL_OK;
}

static tl_status orient(orientation *self, const char *data)
{
    tl_stored_scan *stored = self->scan->stored;
    TL_TRY(turn_detector(self, data));
    const tl_vector across = self->across, up = self->up;
    if (fabs(across.x) < sqrt(0.5) || fabs(up.y) < sqrt(0.5))
        return TL_FAIL(&self->fault, TL_ERROR_INPUT,
                       "the transformations of %s turn the detector on its side, or out of the beam",
                       self->group);
    stored->flip_columns = across.x < 0;
    stored->flip_rows = up.y < 0;
    const double least = sin(tl_radians(LEAST_DEGREES));
    stored->is_rolled = fabs(across.y) > least;
    if (hypot(across.z, up.z) > least)
        tl_note(&stored->notes,
                "the detector is square to the beam, though the transformations of %s tilt it", self->group);
    /* A file that has both says the same thing twice. */
    if (stored->flip_columns || stored->flip_rows) return TL_OK;
    TL_TRY(read_flag(self, "x_flipped", &stored->flip_columns));
    return read_flag(self, "y_flipped", &stored->flip_rows);
}

tl_status tl_hdf5_orient_detector(tl_hdf5_scan *scan, const char *data)
{
    const tl_hdf5_name group = tl_hdf5_beside(data, "");
    orientation self = {.scan = scan, .group = group.text, .across = {1, 0, 0}, .up = {0, 1, 0}};
    const tl_status status = orient(&self, data);
    if (status == TL_ERROR_MEMORY) return TL_FAIL(scan->error, status, "%s", self.fault.message);
    if (status != TL_OK) scan->stored->unknown_flips = self.fault;
    return TL_OK;
}

tl_hdf5_name tl_hdf5_find_rotation(tl_hdf5_file *file, const char *sample, int64_t frames, int64_t views)
{
    tl_hdf5_name link = first_link(file, sample);
    for (int seen = 0; *link.text && seen < MOST_LINKS; seen++, link = next_link(file, link.text)) {
        const int64_t length = tl_hdf5_list_length(file, link.text);
        tl_vector axis;
        if ((length == frames || length == views) && find_axis(file, link.text, false, &axis) &&
            fabs(axis.y) > sqrt(0.5))
            return link;
    }
    return (tl_hdf5_name){""};
}

void tl_hdf5_apply_sense(tl_hdf5_scan *scan, const char *data, const char *name)
{
    tl_stored_scan *stored = scan->stored;
    tl_vector axis;
    if (!find_axis(&scan->file, name, is_old_frame(&scan->file, data), &axis)) return;
    for (int64_t view = 0; axis.y < 0 && view < stored->angle_count; view++)
        stored->degrees[view] = -stored->degrees[view];
    if (hypot(axis.x, axis.z) > sin(tl_radians(LEAST_DEGREES)))
        tl_note(&stored->angle_notes, "the axis is upright, though the vector of %s leans", name);
}
