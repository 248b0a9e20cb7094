#include "estimate/register/motions.h"

static void add_field(tl_affine *to, double times, const tl_affine *field)
{
    for (int i = 0; i < 12; i++) to->rows[i / 4][i % 4] += times * field->rows[i / 4][i % 4];
}

/* Shifts come first, so that the others leave the gauges' mean in place. */
static tl_affine plain_field(tl_transform_model model, int index)
{
    tl_affine field = {0};
    if (index < 3) {
        field.rows[index][3] = 1;
    } else if (model == TL_TRANSFORM_AFFINE) {
        field.rows[index / 3 - 1][index % 3] = 1;
    } else {
        field.rows[(index + 2) % 3][(index + 1) % 3] = 1;
        field.rows[(index + 1) % 3][(index + 2) % 3] = -1;
    }
    return field;
}

/* The mean product of two fields' displacements is a quadratic form in their entries. */
static void add_gauge(const tl_gauge *gauge, double weight, double form[12][12])
{
    const double place[] = {gauge->place.x, gauge->place.y, gauge->place.z, 1};
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++) {
            const double product = weight * tl_dot(tl_affine_column(&gauge->to_voxels, a),
                                                   tl_affine_column(&gauge->to_voxels, b));
            for (int i = 0; i < 16; i++)
                form[4 * a + i / 4][4 * b + i % 4] += product * place[i / 4] * place[i % 4];
        }
}

static double mean_product(double form[12][12], const tl_affine *a, const tl_affine *b)
{
    double sum = 0;
    for (int i = 0; i < 12; i++)
        for (int j = 0; j < 12; j++) sum += a->rows[i / 4][i % 4] * form[i][j] * b->rows[j / 4][j % 4];
    return sum;
}

bool tl_find_motions(tl_transform_model model, tl_vector centre, const tl_gauge *gauges, int count,
                     tl_motions *motions)
{
    double form[12][12] = {{0}};
    for (int i = 0; i < count; i++) add_gauge(&gauges[i], 1. / count, form);
    *motions = (tl_motions){.count = model == TL_TRANSFORM_AFFINE ? 12 : 6, .centre = centre};
    for (int k = 0; k < motions->count; k++) {
        tl_affine field = plain_field(model, k);
        const double whole = mean_product(form, &field, &field);
        for (int i = 0; i < k; i++)
            add_field(&field, -mean_product(form, &field, &motions->fields[i]), &motions->fields[i]);
        const double rest = mean_product(form, &field, &field);
        if (!(rest > 1e-10 * whole)) return false;
        add_field(&motions->fields[k], 1 / sqrt(rest), &field);
    }
    return true;
}

/* The matrix exponential, by a short series that is squared. */
static tl_affine flow(const tl_affine *field)
{
    enum { SQUARINGS = 6, TERMS = 8 };
    tl_affine sum = tl_affine_identity();
    for (int term = TERMS; term > 0; term--) {
        const tl_affine product = tl_affine_after(field, &sum);
        sum = tl_affine_identity();
        add_field(&sum, 1. / (term << SQUARINGS), &product);
    }
    for (int i = 0; i < SQUARINGS; i++) sum = tl_affine_after(&sum, &sum);
    return sum;
}

tl_affine tl_mix_motions(const tl_motions *motions, const double *amounts)
{
    tl_affine field = {0};
    for (int k = 0; k < motions->count; k++) add_field(&field, amounts[k], &motions->fields[k]);
    return field;
}

tl_affine tl_take_step(const tl_motions *motions, const tl_affine *transform, const double *amounts)
{
    const tl_affine field = tl_mix_motions(motions, amounts);
    tl_affine step = flow(&field);
    tl_affine_set_column(
        &step, 3, tl_moved(motions->centre, 1, tl_affine_point(&step, tl_scaled(motions->centre, -1))));
    return tl_affine_after(transform, &step);
}

void tl_motion_slopes(const tl_motions *motions, const tl_affine *gradient, double *slopes)
{
    for (int k = 0; k < motions->count; k++) {
        slopes[k] = 0;
        for (int i = 0; i < 12; i++)
            slopes[k] += gradient->rows[i / 4][i % 4] * motions->fields[k].rows[i / 4][i % 4];
    }
}
