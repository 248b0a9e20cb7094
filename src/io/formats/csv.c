/* Numbers as text, with a line for each row. An array of one axis has a line for each element. */
#include "io/format.h"

#include <inttypes.h>
#include <stdio.h>

static tl_number_text text_of(const tl_array *array, int64_t index)
{
    double value = tl_element(array->data, array->type, index);
    if (array->type == TL_FLOAT64) return tl_exact_number(value);
    if (!tl_type_is_integer(array->type)) return tl_rounded_number(value, FLT_DECIMAL_DIG);
    tl_number_text number;
    if (array->type == TL_UINT64)
        snprintf(number.text, sizeof number.text, "%" PRIu64, ((const uint64_t *)array->data)[index]);
    else
        snprintf(number.text, sizeof number.text, "%" PRId64,
                 array->type == TL_INT64 ? ((const int64_t *)array->data)[index] : (int64_t)value);
    return number;
}

static tl_status append(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    char text[1 << 14];
    int64_t used = 0, count = tl_element_count(frames->shape);
    int64_t line = writer->axes == 1 ? writer->channels : frames->shape[2];
    for (int64_t i = 0; i < count; i++) {
        tl_number_text number = text_of(frames, i);
        used += snprintf(text + used, sizeof text - (size_t)used, "%s%c", number.text,
                         (i + 1) % line ? ',' : '\n');
        if (i + 1 < count && (size_t)used + 2 * sizeof number.text < sizeof text) continue;
        TL_TRY(tl_output_write(&writer->output, text, used, error));
        used = 0;
    }
    return TL_OK;
}

tl_status tl_csv_start(tl_writer *writer, tl_error *error)
{
    (void)error;
    static const tl_writer_kind KIND = {.append = append, .commit = tl_commit_file};
    writer->kind = &KIND;
    return TL_OK;
}
