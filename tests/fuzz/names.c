/* The names of a folder's files, put in order. None of them is made, so there can be many. */
#include "harness.h"

#include "io/names.h"
#include "io/numbering.h"

#include <limits.h>

enum { MOST_FILES = 64 };

static bool put_in_order(const char *pattern, bool allow_missing, tl_listing *files)
{
    tl_places places;
    const bool is_series = accepted(tl_order_series(pattern, allow_missing, files, &places, &fault), "");
    REQUIRE(!places.of || (is_series && allow_missing && places.of[files->count - 1] == places.count - 1));
    for (int64_t i = 1; places.of && i < files->count; i++) REQUIRE(places.of[i] > places.of[i - 1]);
    free(places.of);
    return is_series;
}

/* A byte for allow_missing, a line with the pattern, and a line for each name. */
void fuzz_names(fuzz_bytes input)
{
    const bool allow_missing = take_byte(&input) & 1;
    char *text = copy_as_text(input), *lines = text, *forwards[MOST_FILES], *backwards[MOST_FILES];
    const bool has_folders = strchr(text, '/') != NULL;
    const char *pattern = strsep(&lines, "\n");
    int64_t count = 0;
    for (char *name = NULL; !has_folders && count < MOST_FILES && (name = strsep(&lines, "\n"));)
        if (*name && *name != '.' && strlen(name) <= NAME_MAX && tl_name_matches(pattern, name, NULL))
            forwards[count++] = name;
    for (int64_t i = 0; i < count; i++) backwards[i] = forwards[count - 1 - i];
    /* The order in which a folder lists its files must not matter. */
    const bool is_series = put_in_order(pattern, allow_missing, &(tl_listing){forwards, count});
    REQUIRE(is_series == put_in_order(pattern, allow_missing, &(tl_listing){backwards, count}));
    REQUIRE(!is_series || memcmp(forwards, backwards, (size_t)count * sizeof *forwards) == 0);
    free(text);
}
