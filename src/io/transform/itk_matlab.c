/* ITK's transforms in a MATLAB level 4 file: for each, a variable of parameters and one of fixed ones. */
#include "core/memory.h"
#include "io/samples.h"
#include "io/transform/itk.h"

/* A variable is five integers, a name, and its numbers. Advances `offset` past it. */
static tl_status read_variable(const tl_input *input, int64_t *offset, char name[TL_ITK_NAME_BYTES],
                               tl_itk_numbers *numbers, tl_error *error)
{
    enum { DOUBLES = TL_LITTLE_ENDIAN ? 0 : 1000, FLOATS = DOUBLES + 10 };
    struct {
        int32_t type, rows, columns, is_complex, name_bytes;
    } header;
    TL_TRY(tl_input_read(input, *offset, &header, sizeof header, error));
    if ((header.type != DOUBLES && header.type != FLOATS) || header.rows < 0 || header.columns != 1 ||
        header.is_complex || header.name_bytes < 1 || header.name_bytes >= TL_ITK_NAME_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "this is not a transform as ITK and ANTs write it in .mat files");
    *offset += (int64_t)sizeof header;
    TL_TRY(tl_input_read(input, *offset, name, header.name_bytes, error));
    name[header.name_bytes] = 0;
    *offset += header.name_bytes;
    const int64_t bytes = header.rows * (int64_t)(header.type == DOUBLES ? sizeof(double) : sizeof(float));
    TL_TRY(tl_input_expect(input, *offset + bytes, error));
    if (header.rows > TL_ITK_MOST_NUMBERS)
        return TL_FAIL(error, TL_ERROR_INPUT, "its parameters are past the limit of %d", TL_ITK_MOST_NUMBERS);
    numbers->values = tl_allocate(header.rows + 1, sizeof *numbers->values, error);
    if (!numbers->values) return TL_ERROR_MEMORY;
    numbers->count = header.rows;
    TL_TRY(tl_input_read(input, *offset, numbers->values, bytes, error));
    *offset += bytes;
    /* From the end, so that no float is overwritten before it is read. */
    for (int64_t i = numbers->count - 1; i >= 0 && header.type == FLOATS; i--) {
        float single = 0;
        memcpy(&single, (const char *)numbers->values + (size_t)i * sizeof single, sizeof single);
        numbers->values[i] = single;
    }
    return TL_OK;
}

static tl_status read_entries(const tl_input *input, tl_itk_file *file, tl_error *error)
{
    for (int64_t offset = 0; offset < input->bytes;) {
        char second_name[TL_ITK_NAME_BYTES];
        TL_TRY(read_variable(input, &offset, file->name, &file->parameters, error));
        TL_TRY(read_variable(input, &offset, second_name, &file->fixed, error));
        const bool has_parameters = file->parameters.count > 0;
        TL_TRY(tl_itk_append(file, error));
        if (file->is_composite && file->entries == 1 && has_parameters && offset == input->bytes)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "it does not say what its composite is made of, so save that as .tfm or .h5");
    }
    return TL_OK;
}

tl_status tl_load_itk_matlab(const char *path, tl_itk_file *file, tl_error *error)
{
    tl_input input;
    tl_status status = tl_input_open(path, &input, error);
    if (status == TL_OK) status = read_entries(&input, file, error);
    tl_input_close(&input);
    return status;
}
