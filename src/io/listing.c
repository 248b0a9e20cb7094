#include "io/listing.h"

#include "io/format.h"
#include "io/path.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define DIGITS "0123456789"

enum { MAX_FILES = 1 << 20 };

bool tl_names_series(const char *path)
{
    if (tl_is_folder(path)) return !tl_is_zarr_folder(path);
    return strpbrk(tl_base_name(path), "*?#") && !tl_path_exists(path) && !tl_find_dataset_colon(path);
}

/* Not fnmatch, which gives brackets a meaning and folds case by the locale. */
static bool matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *star_end = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = name;
        } else if (*pattern == '#' && tl_is_digit(*name)) {
            pattern += strspn(pattern, "#");
            name += strspn(name, DIGITS);
        } else if (*pattern == '?' || tl_lower(*pattern) == tl_lower(*name)) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++star_end;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static int compare_numerically(const void *first, const void *second)
{
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    while (*a && *b) {
        size_t length = 1;
        int order = tl_lower(*a) - tl_lower(*b);
        if (tl_is_digit(*a) && tl_is_digit(*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, DIGITS);
            order =
                length == strspn(b, DIGITS) ? strncmp(a, b, length) : (int)length - (int)strspn(b, DIGITS);
        }
        if (order) return order;
        a += length;
        b += length;
    }
    return *a || *b ? tl_lower(*a) - tl_lower(*b) : strcmp(*(char *const *)first, *(char *const *)second);
}

static tl_status add_path(tl_listing *listing, const char *folder, const char *name, tl_error *error)
{
    if (listing->count == MAX_FILES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the series is past the limit of %d files", MAX_FILES);
    bool is_full = (listing->count & (listing->count - 1)) == 0; /* the room doubles */
    if (is_full) {
        char **grown = reallocarray(listing->paths, (size_t)tl_max(1, 2 * listing->count), sizeof *grown);
        if (!grown) return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
        listing->paths = grown;
    }
    listing->paths[listing->count] = tl_new_text(error, "%s%s", folder, name);
    return listing->paths[listing->count++] ? TL_OK : TL_ERROR_MEMORY;
}

/* `folder` is empty or ends in a slash. Without a pattern, it takes the TIFF files. */
static tl_status list_folder(const char *folder, const char *pattern, bool needs_files, tl_listing *listing,
                             tl_error *error)
{
    DIR *entries = opendir(*folder ? folder : ".");
    if (!entries && !needs_files && errno != ENOMEM && errno != EMFILE && errno != ENFILE && errno != EIO)
        return TL_OK;
    if (!entries) return TL_FAIL(error, TL_ERROR_INPUT, "the folder cannot be opened (%s)", strerror(errno));
    tl_status status = TL_OK;
    while (status == TL_OK) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry && errno)
            status = TL_FAIL(error, TL_ERROR_INPUT, "the folder cannot be read (%s)", strerror(errno));
        if (!entry) break;
        const char *name = entry->d_name;
        if (name[0] == '.' ||
            !(pattern ? matches(pattern, name) : tl_has_extension(name, TL_TIFF_EXTENSIONS)))
            continue;
        status = add_path(listing, folder, name, error);
        if (status == TL_OK && entry->d_type != DT_REG && tl_is_folder(listing->paths[listing->count - 1]))
            free(listing->paths[--listing->count]);
    }
    closedir(entries);
    if (status == TL_OK && listing->count == 0 && needs_files)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       pattern ? "no file matches" : "the folder holds no TIFF files, and no DICOM files");
    return status;
}

static tl_status list(const char *path, bool needs_files, tl_listing *listing, tl_error *error)
{
    *listing = (tl_listing){0};
    bool whole_folder = tl_is_folder(path);
    char *folder = whole_folder ? tl_new_text(error, "%s%s", path, *tl_base_name(path) ? "/" : "")
                                : tl_path_beside(path, "", error);
    if (!folder) return TL_ERROR_MEMORY;
    tl_status status =
        list_folder(folder, whole_folder ? NULL : tl_base_name(path), needs_files, listing, error);
    free(folder);
    if (status == TL_OK && listing->count > 0)
        qsort(listing->paths, (size_t)listing->count, sizeof *listing->paths, compare_numerically);
    return tl_blame(error, status, path);
}

tl_status tl_list_series(const char *path, tl_listing *listing, tl_error *error)
{
    return list(path, true, listing, error);
}

tl_status tl_list_matches(const char *path, tl_listing *listing, tl_error *error)
{
    return list(path, false, listing, error);
}

/* The length of what all paths have before the number that tells them apart. */
static size_t shared_prefix(const tl_listing *listing)
{
    const char *first = listing->paths[0];
    size_t length = strlen(first);
    for (int64_t i = 1; i < listing->count; i++) {
        size_t same = 0;
        while (same < length && tl_lower(first[same]) == tl_lower(listing->paths[i][same])) same++;
        length = same;
    }
    /* A name may end in a date, with which the number would not fit 64 bits. */
    enum { MOST_DIGITS = 18 };
    while (length > 0 && tl_is_digit(first[length - 1]) && strspn(first + length, DIGITS) < MOST_DIGITS)
        length--;
    return length;
}

static uint64_t number_at(const char *text) { return strtoull(text, NULL, 10); }
static const char *after_number(const char *text) { return text + strspn(text, DIGITS); }

static tl_status check_one_series(const tl_listing *listing, size_t prefix, tl_error *error)
{
    for (int64_t i = 1; i < listing->count; i++) {
        const char *a = listing->paths[i - 1], *b = listing->paths[i];
        size_t stem = prefix + strcspn(a + prefix, DIGITS);
        bool both_unnumbered = !a[stem] && !strpbrk(b + prefix, DIGITS);
        if (both_unnumbered || (a[stem] && strncasecmp(a, b, stem) == 0 && tl_is_digit(b[stem]))) continue;
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s and %s are not of one numbered series; choose one with a pattern such as proj_*.tif", a,
            tl_base_name(b));
    }
    return TL_OK;
}

tl_status tl_check_numbering(const tl_listing *listing, tl_error *error)
{
    size_t prefix = shared_prefix(listing);
    TL_TRY(check_one_series(listing, prefix, error));
    if (!tl_is_digit(listing->paths[0][prefix])) return TL_OK;

    uint64_t step = UINT64_MAX;
    bool same_endings = true;
    for (int64_t i = 1; i < listing->count; i++) {
        const char *a = listing->paths[i - 1] + prefix, *b = listing->paths[i] + prefix;
        if (number_at(b) - number_at(a) < step) step = number_at(b) - number_at(a);
        same_endings = same_endings && tl_same_word(after_number(a), after_number(b));
    }
    /* Names that differ in several numbers, such as times, count frames only if the first goes up by one. */
    if (!same_endings && step != 1) return TL_OK;
    for (int64_t i = 1; i < listing->count; i++) {
        const char *path = listing->paths[i - 1], *a = path + prefix, *next = listing->paths[i];
        uint64_t distance = number_at(next + prefix) - number_at(a);
        if (distance == 0)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s and %s have the same number", path, tl_base_name(next));
        if (step != 0 && distance != step)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%.*s%0*" PRIu64 "%s is missing from the series, which goes from %s to %s",
                           (int)prefix, path, (int)strspn(a, DIGITS), number_at(a) + step,
                           same_endings ? after_number(a) : "*", tl_base_name(path), tl_base_name(next));
    }
    return TL_OK;
}

void tl_listing_free(tl_listing *listing)
{
    for (int64_t i = 0; i < listing->count; i++) free(listing->paths[i]);
    free(listing->paths);
    *listing = (tl_listing){0};
}
