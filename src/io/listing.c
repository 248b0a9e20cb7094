#include "io/listing.h"

#include "core/memory.h"
#include "io/format.h"
#include "io/names.h"
#include "io/path.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define DIGITS "0123456789"

/* What a folder may stand for. Of two kinds that are as many, the earlier is taken. */
static const char *const IMAGE_KINDS[] = {TL_TIFF_EXTENSIONS, "png", "bmp", TL_JPEG_EXTENSIONS};
enum { TIFF_KIND, KINDS = TL_COUNT_OF(IMAGE_KINDS) };

static int kind_of(const char *name)
{
    int kind = 0;
    while (kind < KINDS && !tl_has_extension(name, IMAGE_KINDS[kind])) kind++;
    return kind;
}

bool tl_names_series(const char *path)
{
    if (tl_is_folder(path)) return !tl_is_zarr_folder(path);
    const char *name = tl_base_name(path);
    return (strpbrk(name, "*?") || tl_find_number_mark(name)) && !tl_path_exists(path) &&
           !tl_find_dataset_colon(path);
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
    if (listing->count == TL_MAX_SERIES_FILES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the series is past the limit of %d files",
                       TL_MAX_SERIES_FILES);
    char **grown = tl_grow(listing->paths, listing->count, sizeof *grown, error);
    if (!grown) return TL_ERROR_MEMORY;
    listing->paths = grown;
    listing->paths[listing->count] = tl_new_text(error, "%s%s", folder, name);
    return listing->paths[listing->count++] ? TL_OK : TL_ERROR_MEMORY;
}

/* `folder` is empty or ends in a slash. Without a pattern, it takes the images of every kind. */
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
        if (name[0] == '.' || !(pattern ? tl_name_matches(pattern, name, NULL) : kind_of(name) < KINDS))
            continue;
        status = add_path(listing, folder, name, error);
        if (status == TL_OK && entry->d_type != DT_REG && tl_is_folder(listing->paths[listing->count - 1]))
            free(listing->paths[--listing->count]);
    }
    closedir(entries);
    if (status == TL_OK && listing->count == 0 && needs_files)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       pattern ? "no file matches"
                               : "the folder holds no TIFF files, and no DICOM, PNG, JPEG or BMP files");
    return status;
}

/* A few pictures beside TIFF files are previews. Many could be the scan, or slices made from it. */
static tl_status keep_one_kind(tl_listing *listing, tl_error *error)
{
    enum { FEW = 3 };
    int64_t counts[KINDS + 1] = {0}, kept = 0;
    const char *extensions[KINDS + 1] = {0};
    int most = 0;
    for (int64_t i = 0; i < listing->count; i++) {
        const int kind = kind_of(listing->paths[i]);
        counts[kind]++;
        extensions[kind] = strrchr(listing->paths[i], '.');
    }
    for (int kind = 1; kind < KINDS; kind++)
        if (counts[kind] > counts[most]) most = kind;
    if (most != TIFF_KIND && counts[TIFF_KIND] > 0 && counts[most] > FEW)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the folder holds images of two kinds; choose with a pattern, *%s for the %" PRId64
                       " or *%s for the %" PRId64,
                       extensions[most], counts[most], extensions[TIFF_KIND], counts[TIFF_KIND]);
    for (int64_t i = 0; i < listing->count; i++) {
        if (kind_of(listing->paths[i]) == (counts[TIFF_KIND] ? TIFF_KIND : most))
            listing->paths[kept++] = listing->paths[i];
        else
            free(listing->paths[i]);
    }
    listing->count = kept;
    return TL_OK;
}

tl_status tl_list_files(const char *path, unsigned flags, tl_listing *listing, tl_error *error)
{
    *listing = (tl_listing){0};
    bool whole_folder = tl_is_folder(path);
    char *folder = whole_folder ? tl_new_text(error, "%s%s", path, *tl_base_name(path) ? "/" : "")
                                : tl_path_beside(path, "", error);
    if (!folder) return TL_ERROR_MEMORY;
    const char *pattern = !whole_folder ? tl_base_name(path) : flags & TL_LIST_EVERY_KIND ? "*" : NULL;
    tl_status status = list_folder(folder, pattern, !(flags & TL_LIST_OPTIONAL), listing, error);
    free(folder);
    if (status == TL_OK && !pattern) status = keep_one_kind(listing, error);
    if (status == TL_OK && listing->count > 0)
        qsort(listing->paths, (size_t)listing->count, sizeof *listing->paths, compare_numerically);
    return tl_blame(error, status, path);
}

static bool same_folder(const char *a, const char *b)
{
    char folders[2][PATH_MAX];
    struct stat found[2];
    for (int i = 0; i < 2; i++) {
        const char *path = i ? b : a;
        snprintf(folders[i], PATH_MAX, "%.*s.", tl_folder_length(path), path);
        if (stat(folders[i], &found[i]) != 0) return false;
    }
    return found[0].st_dev == found[1].st_dev && found[0].st_ino == found[1].st_ino;
}

void tl_listing_leave_out(tl_listing *listing, const char *path)
{
    if (!path || listing->count == 0 || !same_folder(listing->paths[0], path)) return;
    int64_t kept = 0;
    for (int64_t i = 0; i < listing->count; i++) {
        if (tl_name_matches(tl_base_name(path), tl_base_name(listing->paths[i]), NULL))
            free(listing->paths[i]);
        else
            listing->paths[kept++] = listing->paths[i];
    }
    listing->count = kept;
}

void tl_listing_free(tl_listing *listing)
{
    for (int64_t i = 0; i < listing->count; i++) free(listing->paths[i]);
    free(listing->paths);
    *listing = (tl_listing){0};
}
