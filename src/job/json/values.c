#include "core/memory.h"
#include "job/json/json.h"

#include <math.h>
#include <stdlib.h>

json_t *tl_json_merged(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0) return object;
    json_decref(object);
    return NULL;
}

json_t *tl_json_appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0) return list;
    json_decref(list);
    return NULL;
}

/* json_dumps would drop a key that it has no room for. */
char *tl_json_dump(json_t *value)
{
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    const size_t length = value ? json_dumpb(value, NULL, 0, flags) : 0;
    char *text = length ? tl_allocate((int64_t)length + 1, 1, NULL) : NULL;
    const bool is_whole = text && json_dumpb(value, text, length, flags) == length;
    json_decref(value);
    if (is_whole) return text;
    free(text);
    return NULL;
}

/* Or 0 if no UTF-8 character begins here. mbrtowc would follow the caller's locale. */
static size_t character_length(const unsigned char *at)
{
    if (*at < 0x80) return 1;
    if (*at < 0xC2 || *at > 0xF4) return 0;
    const size_t length = 2U + (*at >= 0xE0) + (*at >= 0xF0);
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xC0) != 0x80) return 0;
    const bool is_overlong = (*at == 0xE0 && at[1] < 0xA0) || (*at == 0xF0 && at[1] < 0x90);
    const bool is_no_character = (*at == 0xED && at[1] >= 0xA0) || (*at == 0xF4 && at[1] >= 0x90);
    return is_overlong || is_no_character ? 0 : length;
}

json_t *tl_json_string(const char *text)
{
    static const char REPLACEMENT[] = "\xEF\xBF\xBD";
    if (!text) return json_null();
    char *valid = tl_allocate((int64_t)strlen(text) + 1, sizeof REPLACEMENT, NULL), *end = valid;
    while (valid && *text) {
        const size_t length = character_length((const unsigned char *)text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT);
        text += length ? length : 1;
    }
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

json_t *tl_json_real(double number) { return fabs(number) < TL_UNSET ? json_real(number) : json_null(); }
