#include "core/range.h"

#include <math.h>

enum { MOST_TASKS = 64, TASK_ELEMENTS = 1 << 16 };

typedef struct scanning {
    const tl_array *values;
    int64_t tasks;
    tl_value_range found[MOST_TASKS];
} scanning;

static inline void add_row(const void *data, tl_type type, int64_t first, int64_t step, int64_t count,
                           tl_value_range *range)
{
    double lowest = range->lowest, highest = range->highest;
    bool whole = range->step != 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = tl_element(data, type, first + i * step);
        if (!isfinite(value)) continue;
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
        whole = whole && (fabs(value) > 0x1p53 || value == (double)(int64_t)value);
    }
    *range = (tl_value_range){lowest, highest, whole, 0};
}

static void add_rows(void *argument, int64_t task, int worker)
{
    (void)worker;
    scanning *job = argument;
    const tl_array *values = job->values;
    const int64_t rows = values->shape[0] * values->shape[1];
    tl_value_range range = tl_value_range_empty();
    for (int64_t row = task * rows / job->tasks; row < (task + 1) * rows / job->tasks; row++) {
        const int64_t first = tl_array_offset(values, row / values->shape[1], row % values->shape[1], 0);
        if (values->type == TL_FLOAT32)
            add_row(values->data, TL_FLOAT32, first, values->strides[2], values->shape[2], &range);
        else
            add_row(values->data, values->type, first, values->strides[2], values->shape[2], &range);
    }
    job->found[task] = range;
}

void tl_add_to_range(tl_pool *pool, const tl_array *values, tl_value_range *range)
{
    scanning job = {.values = values,
                    .tasks = tl_clamp(tl_element_count(values->shape) / TASK_ELEMENTS, 1, MOST_TASKS)};
    tl_pool_run(pool, job.tasks, add_rows, &job);
    for (const tl_value_range *part = job.found; part < job.found + job.tasks; part++) {
        range->lowest = fmin(range->lowest, part->lowest);
        range->highest = fmax(range->highest, part->highest);
        if (part->step == 0) range->step = 0;
    }
}

tl_value_range tl_range_of_type(tl_type type)
{
    const double span = ldexp(1, 8 * (int)tl_type_size(type)),
                 lowest = tl_type_name(type)[0] == 'i' ? -span / 2 : 0;
    return (tl_value_range){lowest, lowest + span - 1, 1, 0};
}

bool tl_type_holds(tl_type type, tl_type other)
{
    if (!tl_type_is_integer(type) || !tl_type_is_integer(other)) return !tl_type_is_integer(type);
    const tl_value_range ours = tl_range_of_type(type), theirs = tl_range_of_type(other);
    return ours.lowest <= theirs.lowest && ours.highest >= theirs.highest;
}
