/* Scan files, angle lists and datasets. */
#include "io/scan/dataset.h"
#include "support/scratch.h"

#include <locale.h>
#include <math.h>
#include <sys/stat.h>

#define DETECTOR "[detector]\ncolumns = 5\nrows = 4\n"

static void expect_load_refused(const char *words)
{
    tl_scan *scan = NULL;
    ASSERT_FAILS(tl_scan_load("s.toml", &scan, NULL, &test_error), TL_ERROR_INPUT, words);
    assert_null(scan);
}

static void every_key_reaches_the_scan(void **state)
{
    (void)state;
    write_text("s.toml",
               "\xEF\xBB\xBF"
               "beam = \"Cone\"\r\nsource_to_axis = 100\r\nsource_to_detector = 150.0\r\n"
               "feed = 2\naxis_tilt = 3\nclip_rays = true\n" DETECTOR
               "pixel = [1.5, 3]\naxis_column = 1.25\ncentral_row = 0\nroll = 0.2\n"
               "curved = false\n[angles]\ncount = 8\nstart = 10\nrange = -360\n"
               "[volume]\nsize = [7, 8, 9]\ncentre = [1, 2, 3]\n[data]\nprojections = 'absent_*.tif'\n");
    tl_scan *scan = NULL;
    tl_grid grid;
    ASSERT_OK(tl_scan_load("s.toml", &scan, &grid, &test_error));
    tl_scan_options got = options_of(scan);
    assert_true(got.beam == TL_BEAM_CONE && got.views == 8 && got.rows == 4 && got.columns == 5);
    assert_true(got.source_to_axis == 100 && got.source_to_detector == 150 && got.feed == 2);
    assert_true(got.axis_tilt_degrees == 3 && got.pixel[0] == 1.5 && got.pixel[1] == 3);
    assert_true(got.axis_column == 1.25 && got.central_row == 0 && got.roll_degrees == 0.2);
    assert_true(got.clip_rays && !got.curved);
    ASSERT_NEAR(got.degrees[7], -305, 0);
    assert_true(grid.size[0] == 7 && grid.size[2] == 9 && grid.centre[1] == 2);
    ASSERT_NEAR(grid.voxel[0], 1, 0.01);
    tl_scan_free(scan);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"\nsource_to_axs = 1",
         "s.toml, line 2: unknown key \"source_to_axs\"; the nearest known one is \"source_to_axis\""},
        {"[detector]\npixel_size = 1", "nearest known one is \"pixel\""},
        {"[volume]\ncenter = [0, 0, 0]", "nearest known one is \"centre\""},
        {"pixel = 1", "\"pixel\", under [detector]"},
        {"[detector]\nbeam = 'cone'", "\"beam\", above the first table"},
        {"[Detectors]", "the nearest known one is [detector]"},
        {"angles = [0, 1]", "angles must be a table"},
        {"beam = cone", "line 1: this is not valid TOML"},
        {"[\n", "not valid TOML"},
        {"beam = 'pencil'", "\"pencil\", but must be \"cone\""},
        {"beam = 'cone'\nsource_to_axis = 1", "needs source_to_detector"},
        {"source_to_axis = 1", "needs beam = \"cone\""},
        {"feed = nan", "feed is nan, but must be a finite number"},
        {"[detector]\npixel = [1, -1]", "pixel holds -1"},
        {"[detector]\npixel = '1.5'", "pixel is the text"},
        {"[detector]\nrows = 2.5", "whole number"},
        {"[volume]\nsize = [1, 2]", "size must be [x, y, z]"},
        {"[angles]\nlist = []", "list must be"},
        {"[angles]\nlist = [0]\ncount = 1", "line 3: count cannot be given with list (line 2)"},
        {"beam = 'cone'\nvectors = 'v.npy'\nsource_to_axis = 1",
         "source_to_axis cannot be given with vectors"},
        {"beam = 'cone'\nvectors = [[1, 2]]", "lists of 12"},
        {"beam = 'cone'\nvectors = [[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 9]]]", "lists of 12"},
        {"matrices = [[[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 9]]]", "3 lists of 4"},
        {"matrices = [[[1, 0, 0, 0], [0, 1, 0], [0, 0, 1, 9, 1]]]", "3 lists of 4"},
        {"matrices = 'm.npy'\nfeed = 1", "feed cannot be given with matrices"},
        {"beam = 'cone'\nvectors = 'v.npy'\nmatrices = 'm.npy'", "matrices cannot be given with vectors"},
        {"[detector]\ncurved = true", "line 2: curved needs beam = \"cone\""},
        {"clip_rays = 1", "clip_rays must be true or false"},
        {"[detector]\naxis_column = 'middle'", "a finite number or \"auto\""},
        {DETECTOR, "needs count under [angles]"},
    };
    for (size_t i = 0; i < TL_COUNT_OF(CASES); i++) {
        write_text("s.toml", CASES[i][0]);
        expect_load_refused(CASES[i][1]);
    }
    write_bytes("s.toml", "\xFF\xFE#\0\n\0", 6);
    expect_load_refused("not UTF-8");
}

static void expect_angles(const double expected[3])
{
    tl_scan *scan = NULL;
    ASSERT_OK(tl_scan_load("s.toml", &scan, NULL, &test_error));
    assert_int_equal(options_of(scan).views, 3);
    assert_memory_equal(options_of(scan).degrees, expected, 3 * sizeof *expected);
    tl_scan_free(scan);
}

static void angle_lists_are_read_as_people_write_them(void **state)
{
    (void)state;
    static const double ANGLES[] = {-1.5, 0, 22.25};
    static const char *const GOOD[] = {
        "-1.5\n0\n22.25",
        "\xEF\xBB\xBF-1.5\r\n\r\n0\r\n22.25\r\n",
        "-1.5\r0\r22.25\r",
        "-1.5,0,22.25",
        "[-1.5, 0, 2.225e1]",
        "-1.5;0;\n22.25;",
        "-1,5\n0\n22,25",
        "-1,5;0,0;22,25",
        "\"-1,5\"\n\"0\"\n\"22,25\"",
        "-1.5\u00B0\t+0\u00B0 22.25\u00B0",
        "Scan 12, v1.0\nAngle (deg)\n# first\n-1,5 # start\n0\n22,25\n// end",
    };
    static const char *const BAD[][2] = {
        {"0\n1O\n", "a.txt, line 2: \"1O\" is not an angle"},
        {"nan\n1\n", "line 1: \"nan\""},
        {"\u22121.5\n0\n", "line 1"},
        {"0\nend\n", "line 2"},
        {"\n0,90\n", "line 2: \"0,90\" may be"},
        {"0,0\n1,2\n2,4\n", "line 1: \"0,0\" may be"},
        {"0,5, 1,5", "may be"},
        {"0 10.0\n1 20.0\n", "several columns"},
        {"angle\n", "holds no angles"},
    };
    write_text("s.toml", DETECTOR "[angles]\nfile = 'a.txt'");
    for (size_t i = 0; i < TL_COUNT_OF(GOOD); i++) {
        write_text("a.txt", GOOD[i]);
        expect_angles(ANGLES);
    }
    write_text("a.txt", "0,60,120");
    expect_angles((double[]){0, 60, 120});
    for (size_t i = 0; i < TL_COUNT_OF(BAD); i++) {
        write_text("a.txt", BAD[i][0]);
        expect_load_refused(BAD[i][1]);
    }
    write_text("s.toml", DETECTOR "[angles]\nfile = 'a.npy'");
    write_npy("a.npy", "'<f8'", "3,", ANGLES, sizeof ANGLES);
    expect_angles(ANGLES);
}

static void expect_round_trip(const tl_scan_options *options, const char *words)
{
    const tl_grid grid = {{3, 4, 5}, {0.1, 1.0 / 3, 1e-5}, {-0.7, 0, 1e22}};
    tl_scan_save_options saving = {sizeof saving, &grid, "a \"b\"\\\n\u00E9*.tif", NULL, NULL, true};
    tl_scan *scan = NULL, *loaded = NULL;
    tl_grid loaded_grid;
    ASSERT_OK(tl_scan_create(options, &scan, &test_error));
    ASSERT_OK(tl_scan_save("s.toml", scan, &saving, &test_error));
    assert_non_null(strstr(read_text("s.toml"), words));
    assert_non_null(strstr(read_text("s.toml"), "projections = \"a \\\"b\\\"\\\\\\u000A\u00E9*.tif\"\n"));
    ASSERT_OK(tl_scan_load("s.toml", &loaded, &loaded_grid, &test_error));
    tl_scan_options got = options_of(loaded);
    assert_true(got.beam == options->beam && got.views == options->views && got.rows == 4 &&
                got.columns == 5);
    assert_true(got.curved == options->curved && got.clip_rays == options->clip_rays);
    assert_memory_equal(got.vectors, options_of(scan).vectors, (size_t)got.views * 12 * sizeof(double));
    assert_memory_equal(&loaded_grid, &grid, sizeof grid);
    saving.flats = "\xFF";
    ASSERT_FAILS(tl_scan_save("s.toml", scan, &saving, &test_error), TL_ERROR_INPUT, "not UTF-8");
    ASSERT_FAILS(tl_scan_save("s.toml", scan, NULL, &test_error), TL_ERROR_INPUT, "already exists");
    tl_scan_free(scan);
    tl_scan_free(loaded);
}

static void saved_scans_come_back_exactly(void **state)
{
    (void)state;
    double degrees[7];
    for (int view = 0; view < 7; view++) degrees[view] = 0.1 + view * -200.5 / 7;
    tl_scan_options options = {sizeof options,
                               TL_BEAM_CONE,
                               7,
                               4,
                               5,
                               NULL,
                               degrees,
                               100.0 / 3,
                               150,
                               {0.1, 0.3},
                               1.7,
                               TL_UNSET,
                               0.2,
                               -4,
                               1e-7,
                               .slant_degrees = -2.0 / 3};
    expect_round_trip(&options, "count = 7\nstart = 0.1\nrange = -200.5\n");
    options.slant_degrees = 0;
    options.curved = options.clip_rays = true;
    degrees[3] = nextafter(degrees[3], 0);
    expect_round_trip(&options, "list = [\n    0.1, ");
    const double vectors[12] = {0, 1, 0.1, 0, 0, 1.0 / 3, 1, 0, 0, 0, 0, 2};
    options =
        (tl_scan_options){.size = sizeof options, .views = 1, .rows = 4, .columns = 5, .vectors = vectors};
    expect_round_trip(&options, "vectors = [\n    [0.0, 1.0, 0.1, ");
    const double matrix[12] = {-30.5, -2, 0, -20, 0.1, -1.5, -1.0 / 3, -15, 0, -1, 0, -10};
    options =
        (tl_scan_options){sizeof options, TL_BEAM_CONE, 1, 4, 5, .pixel = {0.2, 0.2}, .matrices = matrix};
    expect_round_trip(&options, "matrices = [\n    [[-30.5, -2.0, 0.0, -20.0], [0.1, ");
}

static void a_locale_with_decimal_commas_changes_nothing(void **state)
{
    (void)state;
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) skip();
    saved_scans_come_back_exactly(state);
    angle_lists_are_read_as_people_write_them(state);
    assert_string_equal(formatted("%.1f", 0.5), "0,5");
    setlocale(LC_NUMERIC, "C");
}

static void the_data_complete_the_scan(void **state)
{
    (void)state;
    assert_int_equal(mkdir("run", 0700), 0);
    write_npy("run/p.npy", "'<u2'", "6, 4, 5", ramp(6, 4, 5), 240);
    write_npy("run/f_1.npy", "'<u2'", "4, 5", ramp(1, 4, 5), 40);
    write_npy("run/f_2.npy", "'<u2'", "4, 5", ramp(2, 4, 5) + 20, 40);
    write_npy("run/f_90.npy", "'<u2'", "4, 5", ramp(3, 4, 5) + 40, 40);
    write_text("run/s.toml", "beam = 'parallel'\n[data]\nprojections = 'p.npy'\nflats = 'f_*.npy'\nair = 9");
    tl_dataset_info info = open_dataset("run/s.toml", NULL);
    expect_ramp(info.projections, 6, 4, 5);
    expect_ramp(info.flats, 3, 4, 5);
    assert_true(!info.darks && info.air == 9 && info.values == TL_VALUES_AUTO);
    assert_true(info.grid.size[0] == 5 && info.grid.size[2] == 4);
    ASSERT_NEAR(options_of(info.scan).degrees[5], 150, 0);
    assert_non_null(strstr(info.assumptions, "over 180 degrees\nthe pixels are 1 mm"));

    write_npy("q.npy", "'<u2'", "2, 4, 5", ramp(2, 4, 5), 80);
    expect_ramp(open_dataset("q.npy", "run/s.toml").projections, 2, 4, 5);
    expect_dataset_refused("q.npy", NULL, "give a scan file");
    write_npy("q.npy", "'<u2'", "2, 5, 4", ramp(2, 5, 4), 80);
    expect_dataset_refused("q.npy", "run/s.toml",
                           "flats in run/f_*.npy have 4 rows of 5, but the projections have 5 rows of 4");
    write_text("s.toml", DETECTOR);
    expect_dataset_refused("q.npy", "s.toml", "q.npy has 5 rows, but s.toml gives 4");
    expect_dataset_refused("s.toml", NULL, "names no projections");
    write_text("s.toml", "[angles]\nlist = [0, 0.52, 1.05, 1.57, 2.09, 2.62]");
    assert_non_null(strstr(open_dataset("run/p.npy", "s.toml").assumptions, "look like radians"));
}

static void an_image_is_a_sinogram(void **state)
{
    (void)state;
    write_npy("p.npy", "'<u2'", "6, 5", ramp(6, 1, 5), 60);
    write_npy("f.npy", "'<u2'", "2, 5", ramp(2, 1, 5), 20);
    write_npy("d.npy", "'<u2'", "5,", ramp(1, 1, 5), 10);
    write_text("s.toml", "beam = 'fan'\nsource_to_axis = 50\nsource_to_detector = 90\n[data]\nflats = "
                         "'f.npy'\ndarks = 'd.npy'");
    tl_dataset_info info = open_dataset("p.npy", "s.toml");
    expect_ramp(info.projections, 6, 1, 5);
    expect_ramp(info.flats, 2, 1, 5);
    expect_ramp(info.darks, 1, 1, 5);
    ASSERT_NEAR(options_of(info.scan).degrees[5], 300, 0);
}

static void raw_frames_and_vector_files_are_read(void **state)
{
    (void)state;
    const double vectors[24] = {0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1};
    write_npy("v.npy", "'<f8'", "2, 12", vectors, sizeof vectors);
    write_bytes("p.raw", ramp(2, 4, 5), 80);
    write_text("s.toml", "beam = 'parallel'\nvectors = 'v.npy'\n" DETECTOR "[data]\nprojections = 'p.raw'\n"
                         "raw_type = 'uint16'\nraw_header = 0\nvalues = 'line_integrals'");
    tl_dataset_info info = open_dataset("s.toml", NULL);
    expect_ramp(info.projections, 2, 4, 5);
    assert_memory_equal(options_of(info.scan).vectors, vectors, sizeof vectors);
    assert_int_equal(info.values, TL_VALUES_LINE_INTEGRALS);
    write_npy("v.npy", "'<f8'", "12, 2", vectors, sizeof vectors);
    expect_dataset_refused("s.toml", NULL, "must be [view][12]");
}

static void the_callers_axis_replaces_the_files(void **state)
{
    (void)state;
    write_npy("p.npy", "'<u2'", "6, 4, 5", ramp(6, 4, 5), 240);
    write_text("s.toml", "[detector]\naxis_column = 'auto'");
    tl_dataset_options options = tl_dataset_defaults();
    options.scan_file = "s.toml";
    options.axis_column = 1.75;
    tl_dataset *dataset = NULL;
    tl_dataset_info info = tl_dataset_info_defaults();
    ASSERT_OK(tl_dataset_open("p.npy", &options, &dataset, &test_error));
    tl_dataset_describe(dataset, &info);
    ASSERT_NEAR(options_of(info.scan).axis_column, 1.75, 0);
    assert_false(info.auto_axis_column);
    tl_dataset_free(dataset);
}

static void an_array_without_a_scan_is_refused_unless_that_is_allowed(void **state)
{
    (void)state;
    write_npy("p.npy", "'<u2'", "6, 4, 5", ramp(6, 4, 5), 240);
    tl_dataset_options options = tl_dataset_defaults();
    options.projections_optional = true;
    tl_dataset *dataset = NULL;
    ASSERT_FAILS(tl_dataset_open("p.npy", &options, &dataset, &test_error), TL_ERROR_INPUT, "no geometry");
    options.geometry_optional = true;
    ASSERT_OK(tl_dataset_open("p.npy", &options, &dataset, &test_error));
    assert_null(dataset);
}

static void an_automatic_axis_is_placed_later(void **state)
{
    (void)state;
    write_npy("p.npy", "'<u2'", "6, 4, 5", ramp(6, 4, 5), 240);
    write_text("s.toml", "[detector]\naxis_column = 'auto'\nroll = 'AUTO'\n[angles]\nrange = 360\n"
                         "[volume]\nvoxel = 0.5\n[data]\nprojections = 'p.npy'");
    tl_dataset *dataset = NULL;
    tl_dataset_info info = tl_dataset_info_defaults();
    ASSERT_OK(tl_dataset_open("s.toml", NULL, &dataset, &test_error));
    tl_dataset_describe(dataset, &info);
    assert_true(info.auto_axis_column && info.auto_roll);
    assert_int_equal(info.grid.size[0], 10);
    ASSERT_OK(tl_dataset_place_axis(dataset, 1, TL_UNSET, &test_error));
    tl_dataset_describe(dataset, &info);
    assert_true(!info.auto_axis_column && info.auto_roll);
    ASSERT_NEAR(options_of(info.scan).axis_column, 1, 0);
    assert_int_equal(info.grid.size[0], 14);
    tl_dataset_free(dataset);
}

static void chosen_frames_are_flipped_in_any_region(void **state)
{
    (void)state;
    enum { FRAMES = 6, ROWS = 7, COLUMNS = 5 };
    for (int flips = 0; flips < 4; flips++) {
        bool rows = flips & 1, columns = flips & 2;
        uint16_t stored[1 + FRAMES + 1][ROWS][COLUMNS] = {0};
        for (int frame = 0; frame < FRAMES; frame++)
            for (int row = 0; row < ROWS; row++)
                for (int column = 0; column < COLUMNS; column++)
                    stored[1 + frame][rows ? ROWS - 1 - row : row][columns ? COLUMNS - 1 - column : column] =
                        ramp_value(frame, row, column);
        write_npy("p.npy", "'<u2'", "8, 7, 5", stored, sizeof stored);
        write_npy("f.npy", "'<u2'", "2, 7, 5", stored + 1, 2 * sizeof *stored);
        write_text("s.toml",
                   formatted("[data]\nflats = 'f.npy'\nframes = [1, 7]\nflip_rows = %s\nflip_columns = %s",
                             rows ? "true" : "false", columns ? "true" : "false"));
        tl_dataset_info info = open_dataset("p.npy", "s.toml");
        expect_ramp(info.projections, FRAMES, ROWS, COLUMNS);
        expect_ramp(info.flats, 2, ROWS, COLUMNS);
    }
    write_text("s.toml", "[data]\nframes = [1, 9]");
    expect_dataset_refused("p.npy", "s.toml", "line 2: frames must be [first, end] with first < end <= 8");
}

static void a_scanners_file_loads_without_its_projections(void **state)
{
    (void)state;
#ifndef TL_HAVE_INI
    skip();
#endif
    write_text("a.pca", "[Geometry]\nFDD=800\nFOD=200\nVoxelSizeX=0,05\nVoxelSizeY=0.05\nCalibValue=-1\n"
                        "[CT]\nNumberImages=4\nRotationSector=360\n[Image]\nDimX=9\nDimY=3");
    tl_scan *scan = NULL;
    ASSERT_OK(tl_scan_load(".", &scan, NULL, &test_error));
    ASSERT_NEAR(options_of(scan).pixel[0], 0.2, 1e-15);
    ASSERT_NEAR(options_of(scan).axis_column, 3, 1e-12);
    ASSERT_NEAR(options_of(scan).degrees[3], 270, 0);
    tl_scan_free(scan);
    expect_dataset_refused("a.pca", NULL, "no file matches a####.tif");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_key_reaches_the_scan),
        SCRATCH_TEST(mistakes_are_named),
        SCRATCH_TEST(angle_lists_are_read_as_people_write_them),
        SCRATCH_TEST(saved_scans_come_back_exactly),
        SCRATCH_TEST(a_locale_with_decimal_commas_changes_nothing),
        SCRATCH_TEST(the_data_complete_the_scan),
        SCRATCH_TEST(an_image_is_a_sinogram),
        SCRATCH_TEST(raw_frames_and_vector_files_are_read),
        SCRATCH_TEST(the_callers_axis_replaces_the_files),
        SCRATCH_TEST(an_array_without_a_scan_is_refused_unless_that_is_allowed),
        SCRATCH_TEST(an_automatic_axis_is_placed_later),
        SCRATCH_TEST(chosen_frames_are_flipped_in_any_region),
        SCRATCH_TEST(a_scanners_file_loads_without_its_projections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
