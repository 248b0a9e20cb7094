/* Writes a matrix as ITK's text file of an affine transform. */
#include <tomolith/register.h>

#include "geometry/affine.h"
#include "io/output.h"
#include "io/text.h"

#include <stdlib.h>

static void print_transform(FILE *stream, const void *subject)
{
    const tl_affine *map = subject;
    fputs("#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\nParameters:",
          stream);
    for (int i = 0; i < 9; i++) fprintf(stream, " %s", tl_exact_number(map->rows[i / 3][i % 3]).text);
    for (int i = 0; i < 3; i++) fprintf(stream, " %s", tl_exact_number(map->rows[i][3]).text);
    fputs("\nFixedParameters: 0 0 0\n", stream);
}

tl_status tl_affine_save(const char *path, const tl_affine *affine, bool overwrite, tl_error *error)
{
    if (!path || !affine)
        return TL_FAIL(error, TL_ERROR_INPUT, "saving a transform needs a path and a matrix");
    const char *ending = strrchr(path, '.'); /* ITK picks its reader by this, and minds the case */
    if (!ending || (strcmp(ending, ".tfm") != 0 && strcmp(ending, ".txt") != 0))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the name of a transform file must end in .tfm or .txt",
                       path);
    TL_TRY(tl_check_affine(affine, "the transform", error));
    char *text = NULL;
    tl_status status = tl_print_text(print_transform, affine, &text, error);
    if (status == TL_OK) status = tl_save_bytes(path, overwrite, text, (int64_t)strlen(text), error);
    free(text);
    return status;
}
