/* HDF5's own structures are its library's to parse. So the input describes a sound file, which is then
 * written with any shapes, filters, attributes and chunks, sound or not. */
#include "harness.h"

#include "io/formats/hdf5/file.h"
#include "io/formats/hdf5/filters.h"

#include <math.h>

static const char *const NAMES[] = {"a",
                                    "exchange/data",
                                    "exchange/data_white",
                                    "exchange/data_dark",
                                    "exchange/theta",
                                    "e/d/data",
                                    "e/d/image_key",
                                    "e/d/image_key_control",
                                    "e/d/x_pixel_size",
                                    "e/d/y_pixel_size",
                                    "e/d/distance",
                                    "e/s/rotation_angle",
                                    "e/s/theta",
                                    "e/d/x_flipped",
                                    "e/d/scaling_factor",
                                    "e/d/data_offset",
                                    "e/d/sample/x_translation",
                                    "e/d/sample/x_pixel_size",
                                    "f/data",
                                    "f/image_key",
                                    "e/d/depends_on",
                                    "e/d/transformations/rx",
                                    "e/d/transformations/t",
                                    "e/d/sample/depends_on",
                                    "e/d/sample/t",
                                    "process/acquisition/dark_fields/dark_field_value",
                                    "process/acquisition/flat_fields/flat_field_value",
                                    "process/acquisition/rotation/rotation_step",
                                    "process/acquisition/rotation/num_angles"};
static const char *const ATTRIBUTES[] = {"units",
                                         "unit",
                                         "axes",
                                         "NX_class",
                                         TL_HDF5_UNIT_ATTRIBUTE,
                                         TL_HDF5_RECIPE_ATTRIBUTE,
                                         TL_HDF5_VOXEL_ATTRIBUTE,
                                         TL_HDF5_CENTRE_ATTRIBUTE,
                                         TL_HDF5_PLACEMENT_ATTRIBUTE,
                                         TL_HDF5_SLOPE_ATTRIBUTE,
                                         TL_HDF5_OFFSET_ATTRIBUTE,
                                         "transformation_type",
                                         "vector",
                                         "depends_on"};

enum {
    CHUNKED = 1,
    SHUFFLED = 2,
    DEFLATED = 4,
    BIG_ENDIAN_TYPE = 8,
    GROWING = 16,
    EARLY = 32,
    RAW_CHUNK = 64,
    CHECKSUM = 128
};
/* Besides the types of numbers. */
enum { TEXT = TL_FLOAT16 + 1, VIRTUAL, LINKED, KINDS };
enum { LONGEST = 7, MOST_AXES = 4, MOST_BYTES = LONGEST * LONGEST * LONGEST * LONGEST * 8 };

/* Doubles, or text of variable or fixed length. */
static void add_attribute(hid_t file, const char *owner, fuzz_bytes *input)
{
    const char *name = ATTRIBUTES[take_byte(input) % TL_COUNT_OF(ATTRIBUTES)];
    const bool is_of_group = strcmp(name, "NX_class") == 0;
    const unsigned kind = take_byte(input) % 3;
    const fuzz_bytes value = take_bytes(input, take_byte(input));
    char *text = copy_as_text(value);
    hid_t type = H5Tcopy(kind == 0 ? H5T_NATIVE_DOUBLE : H5T_C_S1);
    if (kind > 0) H5Tset_size(type, kind == 1 ? H5T_VARIABLE : value.size);
    hid_t space = H5Screate_simple(1, (hsize_t[]){kind == 0 ? value.size / sizeof(double) : 1}, NULL);
    hid_t attribute = H5Acreate_by_name(file, is_of_group ? tl_hdf5_beside(owner, ".").text : owner, name,
                                        type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(attribute, type, kind == 1 ? (void *)&text : text);
    tl_hdf5_release(attribute);
    tl_hdf5_release(space);
    tl_hdf5_release(type);
    free(text);
}

static hid_t choose_storage(unsigned form, int axes, const hsize_t *chunk)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (form & EARLY) H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    if (!(form & CHUNKED)) return creation;
    H5Pset_chunk(creation, axes, chunk);
    if (form & SHUFFLED) H5Pset_shuffle(creation);
    if (form & DEFLATED) H5Pset_deflate(creation, 1);
    if (form & CHECKSUM) H5Pset_fletcher32(creation);
    return creation;
}

/* Text, or a link to any name through the file itself. */
static void add_pointer(hid_t file, const char *name, bool is_text, hid_t links, fuzz_bytes input)
{
    if (!is_text) {
        H5Lcreate_external("a.h5", input.size ? NAMES[take_byte(&input) % TL_COUNT_OF(NAMES)] : "/", file,
                           name, links, H5P_DEFAULT);
        return;
    }
    char *text = copy_as_text(input);
    hid_t type = H5Tcopy(H5T_C_S1), space = H5Screate(H5S_SCALAR);
    H5Tset_size(type, H5T_VARIABLE);
    hid_t dataset = H5Dcreate2(file, name, type, space, links, H5P_DEFAULT, H5P_DEFAULT);
    H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &text);
    tl_hdf5_release(dataset);
    tl_hdf5_release(space);
    tl_hdf5_release(type);
    free(text);
}

/* Each mapping takes some frames from the same place in another dataset. */
static void add_mappings(hid_t creation, hid_t space, int axes, const hsize_t *shape, fuzz_bytes *input)
{
    for (unsigned left = axes > 0 ? take_byte(input) % 4 : 0; left > 0; left--) {
        const char *source = NAMES[take_byte(input) % TL_COUNT_OF(NAMES)];
        hsize_t start[MOST_AXES] = {take_byte(input) % LONGEST}, count[MOST_AXES];
        memcpy(count, shape, (size_t)axes * sizeof *count);
        count[0] = 1 + take_byte(input) % LONGEST;
        if (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
            H5Sselect_valid(space) > 0 && H5Sget_select_npoints(space) > 0)
            H5Pset_virtual(creation, space, ".", source, space);
    }
}

/* Whether what was written can be trusted to HDF5's own decoders. */
static bool add_dataset(hid_t file, fuzz_bytes input)
{
    static uint8_t samples[MOST_BYTES];
    const char *name = NAMES[take_byte(&input) % TL_COUNT_OF(NAMES)];
    const unsigned kind = take_byte(&input) % KINDS;
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    if (kind == TEXT || kind == LINKED) {
        add_pointer(file, name, kind == TEXT, links, input);
        tl_hdf5_release(links);
        return false;
    }
    const unsigned form = kind == VIRTUAL ? 0 : take_byte(&input);
    const int axes = (int)(take_byte(&input) % (MOST_AXES + 1));
    hsize_t shape[MOST_AXES], limits[MOST_AXES], chunk[MOST_AXES];
    for (int axis = 0; axis < axes; axis++) {
        limits[axis] = shape[axis] = take_byte(&input) % (LONGEST + 1);
        chunk[axis] = 1 + take_byte(&input) % LONGEST;
    }
    if ((form & GROWING) && (form & CHUNKED)) limits[0] = H5S_UNLIMITED;
    hid_t type = tl_hdf5_native_type(kind == VIRTUAL ? TL_UINT16 : (tl_type)kind),
          space = H5Screate_simple(axes, shape, limits);
    if (form & BIG_ENDIAN_TYPE) H5Tset_order(type, H5T_ORDER_BE);
    hid_t creation = choose_storage(form, axes, chunk);
    if (kind == VIRTUAL) add_mappings(creation, space, axes, shape, &input);
    hid_t dataset = H5Dcreate2(file, name, type, space, links, creation, H5P_DEFAULT);
    for (unsigned left = take_byte(&input) % 4; left > 0; left--) add_attribute(file, name, &input);
    const bool is_raw = form == (form & (SHUFFLED | GROWING)) + CHUNKED + DEFLATED + RAW_CHUNK &&
                        *name == 'a' && axes == 3 && shape[0] * shape[1] * shape[2] > 0;
    memset(samples, 0, sizeof samples);
    memcpy(samples, input.data, input.size < sizeof samples ? input.size : sizeof samples);
    if (input.size > 0 && kind != VIRTUAL) H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, samples);
    if (input.size > 0 && is_raw && H5Dflush(dataset) >= 0)
        H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[MOST_AXES]){0}, input.size, input.data);
    const hid_t opened[] = {dataset, creation, links, space, type};
    for (size_t i = 0; i < TL_COUNT_OF(opened); i++) tl_hdf5_release(opened[i]);
    return !is_raw && kind != VIRTUAL;
}

/* Our reads, which go past HDF5 where they can, must give what its own give. */
static void compare_with_library(tl_reader *reader)
{
    static uint8_t ours[MOST_BYTES], theirs[MOST_BYTES];
    const tl_array whole = tl_contiguous_array(ours, reader->info.type, TL_HOST, reader->info.shape);
    REQUIRE(tl_reader_read(reader, (int64_t[]){0, 0, 0}, &whole, &fault) == TL_OK);
    hid_t file = H5Fopen("a.h5", H5F_ACC_RDONLY, H5P_DEFAULT), dataset = H5Dopen2(file, "a", H5P_DEFAULT);
    hid_t type = tl_hdf5_native_type(whole.type);
    REQUIRE(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, theirs) >= 0);
    for (int64_t i = 0; i < tl_element_count(whole.shape); i++) {
        const double a = tl_element(ours, whole.type, i), b = tl_element(theirs, whole.type, i);
        REQUIRE(a == b || (isnan(a) && isnan(b)));
    }
    tl_hdf5_release(type);
    tl_hdf5_release(dataset);
    tl_hdf5_release(file);
}

static void read_first_dataset(bool is_sound)
{
    tl_reader_options options = tl_reader_defaults();
    options.threads = 1;
    options.stored_values = true;
    tl_reader *reader = NULL;
    if (!accepted(tl_reader_open("a.h5:/a", &options, &reader, &fault), "a.h5")) return;
    if (is_sound) compare_with_library(reader);
    read_regions(reader, "a.h5");
    tl_reader_free(reader);
}

static void read_scan(void)
{
    tl_dataset *dataset = NULL;
    if (!accepted(tl_dataset_open("a.h5", NULL, &dataset, &fault), "a.h5")) return;
    tl_dataset_info info = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &info);
    tl_reader_set_threads(info.projections, 1);
    read_regions(info.projections, "a.h5");
    tl_dataset_free(dataset);
}

/* Each part is a dataset. */
void fuzz_hdf5(fuzz_bytes input)
{
    enum { MOST_DATASETS = 6 };
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (take_byte(&input) & 1) H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    REQUIRE(file >= 0); /* which it is not while a reader still holds the last one */
    bool is_sound = true;
    for (int i = 0; i < MOST_DATASETS && input.size > 0; i++)
        is_sound &= add_dataset(file, take_part(&input));
    const bool is_array = H5Lexists(file, "a", H5P_DEFAULT) > 0;
    tl_hdf5_release(file);
    tl_hdf5_release(access);
    if (is_array)
        read_first_dataset(is_sound);
    else
        read_scan();
}

/* A filter, three of its parameters, and a chunk. It is decoded as our threads do, into just the room that it
 * needs, and then as HDF5 has us do. */
void fuzz_hdf5_filter(fuzz_bytes input)
{
    static const H5Z_filter_t FILTERS[] = {TL_HDF5_LZF, TL_HDF5_LZ4, TL_HDF5_BITSHUFFLE, TL_HDF5_BLOSC,
                                           TL_HDF5_ZSTD};
    tl_hdf5_filter filter = {.id = FILTERS[take_byte(&input) % TL_COUNT_OF(FILTERS)]};
    const size_t room = 1 + take_byte(&input);
    for (int i = 2; i < 5; i++) filter.values[i] = take_byte(&input);
    uint8_t *ours = malloc(room), *theirs = malloc(room);
    const size_t made = tl_hdf5_decode(&filter, input.data, input.size, ours, room);
    REQUIRE(made <= room);
    acceptances += made == room;
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_fapl_core(access, 1 << 14, false);
    /* HDF5 reads past a chunk that decodes short, so this one has a single byte. */
    H5Pset_chunk(creation, 1, (hsize_t[]){1});
    H5Pset_filter(creation, filter.id, H5Z_FLAG_OPTIONAL, TL_HDF5_FILTER_VALUES, filter.values);
    hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access),
          space = H5Screate_simple(1, (hsize_t[]){1}, NULL);
    hid_t dataset = H5Dcreate2(file, "a", H5T_NATIVE_UINT8, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    REQUIRE(dataset >= 0);
    if (input.size > 0 && tl_hdf5_provide_filter(&filter)) {
        REQUIRE(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){0}, input.size, input.data) >= 0);
        if (H5Dread(dataset, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, theirs) >= 0 && made > 0)
            REQUIRE(*theirs == *ours);
    }
    const hid_t opened[] = {dataset, space, file, creation, access};
    for (size_t i = 0; i < TL_COUNT_OF(opened); i++) tl_hdf5_release(opened[i]);
    H5Zunregister(filter.id); /* as no dataset can be made for a filter that only decodes */
    free(theirs);
    free(ours);
}
