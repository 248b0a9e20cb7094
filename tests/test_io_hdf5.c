/* HDF5 arrays and scans, against files that the HDF5 library writes or reads directly. */
#include "support/scratch.h"

#ifdef TL_HAVE_HDF5

#include <hdf5.h>

static hid_t create(const char *path) { return H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT); }

/* `values` may be NULL, to write nothing. */
static void add(hid_t file, const char *name, hid_t type, int axes, const hsize_t *shape, const void *values)
{
    hid_t space = H5Screate_simple(axes, shape, NULL);
    hid_t links = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    if (axes == 3) {
        H5Pset_chunk(creation, 3, (hsize_t[]){1, 2, 3});
        H5Pset_deflate(creation, 1);
    }
    hid_t dataset =
        H5Dcreate2(file, name, axes == 3 ? H5T_STD_U16BE : type, space, links, creation, H5P_DEFAULT);
    if (values) assert_true(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    H5Dclose(dataset);
    H5Pclose(creation);
    H5Pclose(links);
    H5Sclose(space);
}

static void add_ramp(hid_t file, const char *name, int frames)
{
    add(file, name, H5T_NATIVE_UINT16, 3, (hsize_t[]){(hsize_t)frames, 4, 5}, ramp(frames, 4, 5));
}

static void add_list(hid_t file, const char *name, hsize_t count, const double *values, const char *units)
{
    add(file, name, H5T_NATIVE_DOUBLE, 1, &count, values);
    if (!units) return;
    hid_t type = H5Tcopy(H5T_C_S1), space = H5Screate(H5S_SCALAR);
    H5Tset_size(type, strlen(units));
    hid_t attribute =
        H5Acreate_by_name(file, name, "units", type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(attribute, type, units);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Tclose(type);
}

static void plain_datasets_are_found_or_named(void **state)
{
    (void)state;
    hid_t file = create("a.h5");
    add_ramp(file, "/deep/volume", 3);
    add_list(file, "/list", 2, (double[]){0, 1}, NULL);
    H5Lcreate_hard(file, "/deep/volume", file, "/alias", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    expect_ramp_file("a.h5", 3, 4, 5);
    expect_dataset_refused("a.h5", NULL, "give a scan file");
    file = H5Fopen("a.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    add_ramp(file, "/other", 2);
    add(file, "/unwritten", H5T_NATIVE_UINT16, 3, (hsize_t[]){9, 9, 9}, NULL);
    H5Fclose(file);
    expect_refused("a.h5", "choose one as a.h5:/");
    expect_ramp_file("a.h5:/other", 2, 4, 5);
    expect_ramp_file("a.h5:list", 1, 1, 2);
    expect_refused("a.h5:/none", "no dataset /none");
    expect_refused("a.h5:/unwritten", "no data were written");
    cut_short("a.h5", 10);
    expect_refused("a.h5", "a.h5: the file is cut short");
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET), 0);
}

static void a_virtual_dataset_needs_its_sources(void **state)
{
    (void)state;
    hid_t file = create("a.h5"), creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t space = H5Screate_simple(3, (hsize_t[]){3, 4, 5}, NULL);
    H5Pset_virtual(creation, space, "part.h5", "/frames", space);
    H5Dclose(H5Dcreate2(file, "all", H5T_NATIVE_UINT16, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Sclose(space);
    H5Pclose(creation);
    H5Fclose(file);
    expect_refused("a.h5", "part.h5, which is missing");
    file = create("part.h5");
    add_ramp(file, "/frames", 3);
    H5Fclose(file);
    expect_ramp_file("a.h5", 3, 4, 5);
}

static void data_exchange_brings_everything_and_the_scan_file_overrides(void **state)
{
    (void)state;
    hid_t file = create("a.h5");
    add_ramp(file, "/exchange/data", 3);
    add_ramp(file, "/exchange/data_white", 2);
    add_ramp(file, "/exchange/data_dark", 1);
    add_list(file, "/exchange/theta", 3, (double[]){0, TL_PI / 4, TL_PI}, "radians");
    H5Fclose(file);
    tl_dataset_info info = open_dataset("a.h5", NULL);
    expect_ramp(info.projections, 3, 4, 5);
    expect_ramp(info.flats, 2, 4, 5);
    expect_ramp(info.darks, 1, 4, 5);
    ASSERT_NEAR(options_of(info.scan).degrees[1], 45, 1e-12);
    assert_non_null(strstr(info.assumptions, "the beam is parallel\n"));

    write_npy("flats.npy", "'<u2'", "6, 4, 5", ramp(6, 4, 5), 240);
    write_text("s.toml",
               "[angles]\nrange = 30\n[data]\nprojections = 'a.h5'\nflats = 'flats.npy'\ndarks = 'a.h5'");
    info = open_dataset("s.toml", NULL);
    expect_ramp(info.flats, 6, 4, 5);
    expect_ramp(info.darks, 1, 4, 5);
    ASSERT_NEAR(options_of(info.scan).degrees[1], 10, 0);
    write_text("s.toml", "[angles]\ncount = 4");
    expect_dataset_refused("a.h5", "s.toml", "a.h5 has 3 views, but s.toml gives 4");
}

static void nxtomo_is_split_by_its_image_key(void **state)
{
    (void)state;
    hid_t file = create("a.nxs");
    add_ramp(file, "/e/instrument/detector/data", 7);
    add_list(file, "/e/instrument/detector/image_key", 7, (double[]){2, 1, 0, 0, 3, 0, 1}, NULL);
    add_list(file, "/e/instrument/detector/x_pixel_size", 1, (double[]){6.5}, "um");
    add_list(file, "/e/instrument/detector/y_pixel_size", 1, (double[]){2e-5}, "m");
    add_list(file, "/e/instrument/detector/two_theta", 7, (double[7]){0}, NULL);
    add_list(file, "/e/sample/rotation_angle", 7, (double[]){0, 0, 10, 70, 99, 130, 0}, "degree");
    H5Lcreate_external("gone.h5", "/x", file, "/e/sample/angle", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    tl_dataset_info info = open_dataset("a.nxs", NULL);
    tl_scan_options scan = options_of(info.scan);
    assert_int_equal(scan.views, 3);
    assert_memory_equal(scan.degrees, ((double[]){10, 70, 130}), 3 * sizeof(double));
    ASSERT_NEAR(scan.pixel[0], 0.0065, 1e-15);
    ASSERT_NEAR(scan.pixel[1], 0.02, 1e-15);
    uint16_t corners[3];
    tl_array into = tl_host_array(corners, TL_UINT16, 3, 1, 1);
    ASSERT_OK(tl_reader_read(info.projections, (int64_t[]){0, 3, 4}, &into, &test_error));
    assert_memory_equal(corners, ((uint16_t[]){2154, 3154, 5154}), sizeof corners);
    ASSERT_NEAR(value_at(info.flats, 1, 0, 0), 6000, 0);
    ASSERT_NEAR(value_at(info.darks, 0, 1, 0), 50, 0);
}

static void the_library_reads_what_is_written(void **state)
{
    (void)state;
    const tl_grid grid = {{5, 4, 3}, {0.25, 0.5, 2}, {0, 0, 0}};
    ASSERT_OK(save_ramp("a.h5", TL_FLOAT32, (int64_t[]){3, 4, 5}, &grid, false));
    hid_t file = H5Fopen("a.h5", H5F_ACC_RDONLY, H5P_DEFAULT), dataset = H5Dopen2(file, "/data", H5P_DEFAULT);
    hid_t attribute = H5Aopen(dataset, "voxel_size_mm", H5P_DEFAULT);
    uint16_t values[60] = {0};
    double voxel[3] = {0};
    H5Dread(dataset, H5T_NATIVE_UINT16, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
    H5Aread(attribute, H5T_NATIVE_DOUBLE, voxel);
    assert_memory_equal(values, ramp(3, 4, 5), sizeof values);
    assert_memory_equal(voxel, grid.voxel, sizeof voxel);
    H5Aclose(attribute);
    H5Dclose(dataset);
    H5Fclose(file);
}

static herr_t count_message(hid_t stack, void *count)
{
    (void)stack;
    ++*(int *)count;
    return 0;
}

static void the_host_programs_handler_is_neither_called_nor_replaced(void **state)
{
    (void)state;
    static int count;
    H5Eset_auto2(H5E_DEFAULT, count_message, &count);
    write_text("a.h5", "this is no HDF5 file");
    expect_refused("a.h5", "not HDF5");
    assert_int_equal(count, 0);
    H5Fopen("a.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    assert_int_equal(count, 1);
}

static void the_real_scans_open(void **state)
{
    (void)state;
    tl_dataset_info info = open_dataset(real_data("tooth/scan.toml"), NULL);
    tl_scan_options scan = options_of(info.scan);
    assert_true(scan.views == 181 && scan.rows == 2 && scan.columns == 640 && info.flats && info.darks);
    assert_string_equal(info.assumptions, "");
    info = open_dataset(real_data("nexus/k11-18014.nxs"), NULL);
    scan = options_of(info.scan);
    assert_true(scan.views == 3001 && scan.rows == 22 && scan.columns == 26);
    ASSERT_NEAR(scan.degrees[0], 90, 0.01);
    ASSERT_NEAR(scan.degrees[3000], 270, 0.01);
    assert_true(value_at(info.flats, 99, 10, 10) > value_at(info.darks, 99, 10, 10));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(plain_datasets_are_found_or_named),
        SCRATCH_TEST(a_virtual_dataset_needs_its_sources),
        SCRATCH_TEST(data_exchange_brings_everything_and_the_scan_file_overrides),
        SCRATCH_TEST(nxtomo_is_split_by_its_image_key),
        SCRATCH_TEST(the_library_reads_what_is_written),
        SCRATCH_TEST(the_host_programs_handler_is_neither_called_nor_replaced),
        SCRATCH_TEST(the_real_scans_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void the_format_is_refused_without_its_library(void **state)
{
    (void)state;
    write_text("a.h5", "HDF");
    expect_refused("a.h5", "without HDF5 support");
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(the_format_is_refused_without_its_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
