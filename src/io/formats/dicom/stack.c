#include "io/formats/dicom/file.h"

#include "core/order.h"
#include "geometry/affine.h"
#include "io/path.h"

#include <stdlib.h>

static tl_vector vector(const double numbers[3]) { return (tl_vector){numbers[0], numbers[1], numbers[2]}; }
static const char *name(const tl_dicom_slice *slice) { return tl_base_name(slice->path); }

static tl_vector between(const tl_dicom_slice *from, const tl_dicom_slice *to)
{
    return tl_moved(vector(to->position), -1, vector(from->position));
}

tl_status tl_choose_dicom_series(tl_dicom_slices *slices, const char *folder, const char *number,
                                 tl_error *error)
{
    tl_dicom_slice *items = slices->items;
    int64_t kept = 0;
    for (int64_t i = 0; i < slices->count; i++)
        if (!*number || strtoll(items[i].series_number, NULL, 10) == strtoll(number, NULL, 10))
            items[kept++] = items[i];
    slices->count = kept;
    if (kept == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "it holds no DICOM image%s%s", *number ? " of series " : "",
                       number);
    for (const tl_dicom_slice *other = items; other < items + kept; other++) {
        if (strcmp(other->series_uid, items->series_uid) == 0) continue;
        if (!*items->series_number || strcmp(other->series_number, items->series_number) == 0)
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "it holds more than one DICOM series, as %s and %s show; give each a folder of its own",
                name(items), name(other));
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "it holds more than one DICOM series, such as %s (\"%s\", in %s) and %s (\"%s\", in %s); "
            "choose one as %s:%s",
            items->series_number, items->description, name(items), other->series_number, other->description,
            name(other), folder, items->series_number);
    }
    return TL_OK;
}

static const char *missing_field(const tl_dicom_slice *slice)
{
    if (isnan(slice->position[0])) return "ImagePositionPatient";
    if (isnan(slice->orientation[0])) return "ImageOrientationPatient";
    return isnan(slice->spacing[0]) ? "PixelSpacing" : NULL;
}

static const char *difference(const tl_dicom_slice *a, const tl_dicom_slice *b)
{
    const double rounding = 1e-4;
    if (a->pixels.rows != b->pixels.rows || a->pixels.columns != b->pixels.columns) return "size";
    for (int i = 0; i < 6; i++)
        if (fabs(a->orientation[i] - b->orientation[i]) > rounding) return "orientation";
    for (int i = 0; i < 2; i++)
        if (fabs(a->spacing[i] - b->spacing[i]) > rounding * fabs(a->spacing[i])) return "pixel spacing";
    return NULL;
}

static tl_status check_alike(const tl_dicom_slices *slices, tl_error *error)
{
    for (const tl_dicom_slice *slice = slices->items; slice < slices->items + slices->count; slice++) {
        if (missing_field(slice))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s has no %s, so the slices cannot be stacked",
                           name(slice), missing_field(slice));
        if (difference(slices->items, slice))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s and %s differ in %s, so they are not slices of one volume",
                           name(slices->items), name(slice), difference(slices->items, slice));
    }
    return TL_OK;
}

static double gap_after(const tl_dicom_slice *slice) { return slice[1].height - slice->height; }

/* Positions are often rounded to 0.01 mm. */
static double tolerance(double gap) { return fmin(fmax(0.02 * gap, 0.011), 0.1 * gap); }

static tl_status explain_unevenness(const tl_dicom_slices *slices, const tl_dicom_slice *stray,
                                    tl_error *error)
{
    const tl_dicom_slice *least = slices->items, *most = least;
    for (const tl_dicom_slice *slice = least; slice < slices->items + slices->count - 1; slice++) {
        if (gap_after(slice) < gap_after(least)) least = slice;
        if (gap_after(slice) > gap_after(most)) most = slice;
    }
    const double narrow = gap_after(least), wide = gap_after(most), times = rint(wide / narrow);
    if (narrow <= 1e-3 * wide)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s and %s lie at the same position, so the series has copies or several phases",
                       name(least), name(least + 1));
    if (wide - narrow < 1e-3 * narrow)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is shifted sideways from the line of the other slices",
                       name(stray));
    const bool has_hole = times >= 2 && fabs(wide - times * narrow) < times * tolerance(narrow);
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "the slices are unevenly spaced%s: %s and %s are %.4g mm apart, but %s and %s are %.4g mm apart",
        has_hole ? ", as if some were missing" : "", name(most), name(most + 1), wide, name(least),
        name(least + 1), narrow);
}

/* The step from slice to slice. A tilted gantry leaves it askew of their normal. */
static tl_status find_step(tl_dicom_slices *slices, tl_vector normal, tl_vector *step, tl_error *error)
{
    tl_dicom_slice *first = slices->items, *last = first + slices->count - 1;
    for (tl_dicom_slice *slice = first; slice <= last; slice++)
        slice->height = tl_dot(vector(slice->position), normal);
    qsort(first, (size_t)slices->count, sizeof *first, tl_compare_doubles);
    *step = tl_scaled(between(first, last), 1 / (double)(last - first));
    const double allowed = tolerance(tl_dot(*step, normal));
    for (const tl_dicom_slice *slice = first; slice <= last; slice++)
        if (!(tl_length(tl_moved(between(first, slice), (double)(first - slice), *step)) < allowed))
            return explain_unevenness(slices, slice, error);
    return TL_OK;
}

tl_status tl_stack_dicom_slices(tl_dicom_slices *slices, tl_affine *placement, bool *is_stated,
                                tl_error *error)
{
    tl_dicom_slice *first = slices->items;
    *is_stated = slices->count > 1 || !isnan(first->spacing[0]);
    if (!*is_stated) return TL_OK;
    if (slices->count > 1) TL_TRY(check_alike(slices, error));
    if (isnan(first->position[0])) first->position[0] = 0;
    if (isnan(first->orientation[0])) first->orientation[0] = first->orientation[4] = 1;
    const tl_vector across = vector(first->orientation), down = vector(first->orientation + 3);
    if (!(tl_length(tl_cross(tl_unit(across), tl_unit(down))) > 1e-6 &&
          fmin(first->spacing[0], first->spacing[1]) > 0))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the placement of %s is singular: its orientation and pixel spacing span no plane",
                       name(first));
    const tl_vector normal = tl_unit(tl_cross(across, down));
    tl_vector step = tl_scaled(normal, first->thickness > 0 ? first->thickness : 1);
    if (slices->count > 1) TL_TRY(find_step(slices, normal, &step, error));
    tl_affine_set_column(placement, 0, tl_scaled(tl_unit(across), first->spacing[1]));
    tl_affine_set_column(placement, 1, tl_scaled(tl_unit(down), first->spacing[0]));
    tl_affine_set_column(placement, 2, step);
    tl_affine_set_column(placement, 3, vector(first->position));
    return TL_OK;
}
