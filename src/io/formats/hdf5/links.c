#include "io/formats/hdf5/links.h"

#include <limits.h>
#include <stdio.h>

/* HDF5 itself follows no more links than this in one name. */
enum { MOST_DEPTH = 16, MOST_LINKED_GROUPS = 1 << 14 };

static void list_file(tl_hdf5_file *file, const char *path)
{
    if (strcmp(path, file->listed.text) == 0) return;
    if (strlen(path) < sizeof file->listed.text) memcpy(file->listed.text, path, strlen(path) + 1);
    file->lacks_memory |= tl_list_input(file->inputs, path, NULL) != TL_OK;
}

static herr_t leave_file(const char *path, const char *group, const char *target, const char *object,
                         unsigned *flags, hid_t access, void *user)
{
    (void)group;
    *flags = H5F_ACC_RDONLY;
    (void)access;
    tl_hdf5_file *file = user;
    list_file(file, path);
    snprintf(file->target.text, sizeof file->target.text, "%s:%s", target, object);
    return 0;
}

tl_status tl_hdf5_open_file(const char *path, tl_inputs *inputs, tl_hdf5_file *file, tl_error *error)
{
    *file = (tl_hdf5_file){.id = H5I_INVALID_HID, .links = H5Pcreate(H5P_LINK_ACCESS), .inputs = inputs};
    /* Our own sentences for a missing or unreadable file are plainer than HDF5's. */
    tl_input input;
    const tl_status status = tl_input_open(path, &input, error);
    tl_input_close(&input);
    TL_TRY(status);
    if (H5Pset_elink_cb(file->links, leave_file, file) >= 0)
        file->id = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file->id < 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short, damaged, in use or not HDF5 (%s)",
                       tl_hdf5_cause().text);
    list_file(file, path);
    return TL_OK;
}

tl_status tl_hdf5_close_file(tl_hdf5_file *file, tl_status status, tl_error *error)
{
    tl_hdf5_release(file->id);
    tl_hdf5_release(file->links);
    return file->lacks_memory ? TL_OUT_OF_MEMORY(error) : status;
}

hid_t tl_hdf5_open_with_raw_beside(tl_hdf5_file *file, const char *name)
{
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_efile_prefix(access, "${ORIGIN}");
    const hid_t dataset = H5Dopen2(file->id, name, access);
    tl_hdf5_release(access);
    return dataset;
}

hid_t tl_hdf5_open_object(tl_hdf5_file *file, const char *name)
{
    char path[PATH_MAX];
    file->target.text[0] = 0;
    hid_t object = H5Oopen(file->id, name, file->links);
    /* While a dataset is open, it opens again only in the same way. */
    if (object < 0 && strstr(tl_hdf5_cause().text, "external file prefix"))
        object = tl_hdf5_open_with_raw_beside(file, name);
    if (object >= 0 && *file->target.text && H5Fget_name(object, path, sizeof path) > 0)
        list_file(file, path);
    return object;
}

bool tl_hdf5_has(tl_hdf5_file *file, const char *name) { return H5Lexists(file->id, name, file->links) > 0; }

bool tl_hdf5_is_unreachable(tl_hdf5_file *file, const char *name)
{
    const hid_t object = tl_hdf5_open_object(file, name);
    tl_hdf5_release(object);
    return object < 0 && tl_hdf5_has(file, name);
}

bool tl_hdf5_is_too_new(tl_hdf5_file *file, const char *name)
{
    const hid_t object = tl_hdf5_open_object(file, name);
    const bool is_too_new = object < 0 && tl_starts_with(tl_hdf5_cause().text, "bad version");
    tl_hdf5_release(object);
    return is_too_new;
}

tl_status tl_hdf5_refuse_dataset(tl_hdf5_file *file, const char *name, tl_error *error)
{
    unsigned release[3] = {0};
    H5get_libversion(&release[0], &release[1], &release[2]);
    if (tl_hdf5_is_too_new(file, name))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s is stored in a layout newer than this build's HDF5 %u.%u.%u can read; write it "
                       "again in the format of 1.10, or build tomolith with a later HDF5",
                       name, release[0], release[1], release[2]);
    const hid_t object = tl_hdf5_open_object(file, name);
    const tl_hdf5_text cause = tl_hdf5_cause();
    const tl_hdf5_name target = file->target;
    tl_hdf5_release(object);
    const htri_t exists = H5Lexists(file->id, name, file->links);
    if (object < 0 && *target.text && exists != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is a link to %s, which is missing or damaged", name,
                       target.text);
    if (object < 0 && exists > 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is damaged, or a link to nothing (%s)", name, cause.text);
    return TL_FAIL(error, TL_ERROR_INPUT, "there is no dataset %s", name);
}

/* Both must be open, as a linked file gets a new number each time that it is opened. */
static bool is_same_object(hid_t first, hid_t second)
{
    tl_hdf5_object a, b;
    if (TL_HDF5_DESCRIBE_OBJECT(first, &a, H5O_INFO_BASIC) < 0 ||
        TL_HDF5_DESCRIBE_OBJECT(second, &b, H5O_INFO_BASIC) < 0 || a.fileno != b.fileno)
        return false;
#if H5_VERSION_GE(1, 12, 0)
    return memcmp(&a.token, &b.token, sizeof a.token) == 0;
#else
    return a.addr == b.addr;
#endif
}

bool tl_hdf5_is_same_dataset(tl_hdf5_file *file, const char *first, const char *second)
{
    const hid_t datasets[2] = {tl_hdf5_open_object(file, first), tl_hdf5_open_object(file, second)};
    const bool same = is_same_object(datasets[0], datasets[1]);
    tl_hdf5_release(datasets[0]);
    tl_hdf5_release(datasets[1]);
    return same;
}

typedef struct walk {
    tl_hdf5_file *file;
    tl_hdf5_visitor *visit;
    void *user;
    const char *root;         /* of the innermost group */
    hid_t groups[MOST_DEPTH]; /* the first, and each linked one around the present link */
    int depth, linked_groups;
} walk;

static herr_t take_link(hid_t group, const char *name, const H5L_info_t *info, void *user);

/* Returns as a callback of HDF5's does. A group that is already being walked is passed over. */
static herr_t enter(walk *self, const char *root)
{
    const hid_t group = tl_hdf5_open_object(self->file, root);
    bool is_new = H5Iget_type(group) == H5I_GROUP && self->depth < MOST_DEPTH;
    for (int outer = 0; is_new && outer < self->depth; outer++)
        is_new = !is_same_object(group, self->groups[outer]);
    herr_t outcome = is_new && self->linked_groups++ > MOST_LINKED_GROUPS;
    if (is_new && !outcome) {
        const char *outer_root = self->root;
        self->root = root;
        self->groups[self->depth++] = group;
        outcome = H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, take_link, self);
        self->depth--;
        self->root = outer_root;
    }
    tl_hdf5_release(group);
    return outcome;
}

static herr_t take_link(hid_t group, const char *name, const H5L_info_t *info, void *user)
{
    (void)group;
    walk *self = user;
    tl_hdf5_name whole = tl_hdf5_beside(self->root, name);
    if (self->visit(self->user, whole.text, self->depth == 1 && info->type == H5L_TYPE_HARD)) return 1;
    if (info->type != H5L_TYPE_EXTERNAL) return 0;
    whole = tl_hdf5_inside(whole.text, "");
    return enter(self, whole.text);
}

tl_status tl_hdf5_walk(tl_hdf5_file *file, const char *root, tl_hdf5_visitor *visit, void *user,
                       tl_error *error)
{
    walk self = {.file = file, .visit = visit, .user = user};
    if (enter(&self, root) < 0) return TL_FAIL(error, TL_ERROR_INPUT, "a group in the file is damaged");
    if (self.linked_groups <= MOST_LINKED_GROUPS + 1) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "its links are past the limit of %d groups in other files",
                   MOST_LINKED_GROUPS);
}
