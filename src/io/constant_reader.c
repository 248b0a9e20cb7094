/* A flat or a dark field that is only a number. */
#include "io/reader.h"

typedef struct constant {
    tl_reader reader;
    float level;
} constant;

static tl_status read_constant(tl_reader *reader, const int64_t start[3], const tl_array *into,
                               tl_error *error)
{
    (void)start;
    (void)error;
    float *samples = into->data;
    for (int64_t i = 0; i < tl_element_count(into->shape); i++) samples[i] = ((constant *)reader)->level;
    return TL_OK;
}

tl_status tl_open_constant(const char *name, double level, const int64_t shape[3], tl_reader **reader,
                           tl_error *error)
{
    static const tl_reader_kind KIND = {.read = read_constant};
    *reader = tl_reader_new(&KIND, sizeof(constant), name, error);
    if (!*reader) return TL_ERROR_MEMORY;
    ((constant *)*reader)->level = (float)level;
    return tl_reader_set_array(*reader, "a stated level", TL_FLOAT32, (int64_t[]){1, shape[1], shape[2]},
                               error);
}
