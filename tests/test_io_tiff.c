/* TIFF stacks and series, against files that libtiff writes or reads directly. */
#include "support/scratch.h"

#ifdef TL_HAVE_TIFF

#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <tiffio.h>
#include <unistd.h>

static void start_page(TIFF *file, int rows, int columns, int channels)
{
    TIFFSetField(file, TIFFTAG_IMAGELENGTH, rows);
    TIFFSetField(file, TIFFTAG_IMAGEWIDTH, columns);
    TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, 16);
    TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, channels);
    TIFFSetField(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(file, TIFFTAG_PHOTOMETRIC, channels == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
}

/* One frame of the ramp, in strips of 4 rows or tiles of 16 x 16. */
static void add_page(TIFF *file, int frame, int rows, int columns, int compression, bool tiled)
{
    start_page(file, rows, columns, 1);
    TIFFSetField(file, TIFFTAG_COMPRESSION, compression);
    int height = tiled ? 16 : 4, width = tiled ? 16 : columns;
    TIFFSetField(file, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, height);
    if (tiled) TIFFSetField(file, TIFFTAG_TILEWIDTH, width);
    uint32_t index = 0;
    for (int top = 0; top < rows; top += height)
        for (int left = 0; left < columns; left += width) {
            uint16_t piece[256];
            int64_t count = (tiled ? height : tl_min(height, rows - top)) * width;
            for (int i = 0; i < count; i++) piece[i] = ramp_value(frame, top + i / width, left + i % width);
            assert_true(
                (tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(file, index++, piece, 2 * count) > 0);
        }
    assert_true(TIFFWriteDirectory(file));
}

static void write_frame(const char *path, int frame, int rows, int columns)
{
    TIFF *file = TIFFOpen(path, "w");
    add_page(file, frame, rows, columns, COMPRESSION_NONE, false);
    TIFFClose(file);
}

static void every_layout_is_read(void **state)
{
    (void)state;
    static const char *const MODES[] = {"wl", "wb", "w8"};
    static const int COMPRESSIONS[] = {COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_ADOBE_DEFLATE,
                                       COMPRESSION_PACKBITS};
    for (int i = 0; i < 3 * 4 * 2; i++) {
        TIFF *file = TIFFOpen("a.tif", MODES[i % 3]);
        for (int frame = 0; frame < 5; frame++)
            add_page(file, frame, 19, 37, COMPRESSIONS[i / 3 % 4], i >= 12);
        TIFFSetField(file, TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE);
        add_page(file, 0, 2, 2, COMPRESSION_NONE, false);
        TIFFClose(file);
        assert_false(expect_ramp_file("a.tif", 5, 19, 37).has_grid);
        cut_short("a.tif", 700);
        expect_refused("a.tif", "a.tif: the file is cut short");
    }
}

static void colour_and_uneven_pages_are_refused(void **state)
{
    (void)state;
    TIFF *file = TIFFOpen("a.tif", "w");
    start_page(file, 2, 2, 3);
    TIFFWriteEncodedStrip(file, 0, ramp(1, 2, 6), 24);
    TIFFClose(file);
    expect_refused("a.tif", "a.tif: the image is in colour");
    file = TIFFOpen("a.tif", "w");
    add_page(file, 0, 4, 5, COMPRESSION_NONE, false);
    add_page(file, 1, 4, 6, COMPRESSION_NONE, false);
    TIFFClose(file);
    expect_refused("a.tif", "page 2 has 4 rows of 6");
}

/* As ImageJ writes past 4 GiB: big-endian, with one directory and then all the frames. */
static void an_imagej_stack_with_one_directory_is_read(void **state)
{
    (void)state;
    static const char TEXT[] = "ImageJ=1.53t\nimages=3\nunit=\\u00B5m\nspacing=2.5\n";
    enum { TEXT_AT = 128, RESOLUTION_AT = 200, DATA_AT = 256, TAGS = 8 };
    static const int DIRECTORY[TAGS][4] = {{256, 4, 1, 5},
                                           {257, 4, 1, 4},
                                           {258, 3, 1, 16 << 16},
                                           {262, 3, 1, 1 << 16},
                                           {270, 2, sizeof TEXT, TEXT_AT},
                                           {273, 4, 1, DATA_AT},
                                           {279, 4, 1, 40},
                                           {282, 5, 1, RESOLUTION_AT}};
    uint16_t words[DATA_AT / 2 + 60] = {0x4D4D, 42, 0, 8, TAGS};
    for (size_t i = 0; i < TAGS; i++) {
        const int *tag = DIRECTORY[i];
        const int entry[6] = {tag[0], tag[1], 0, tag[2], tag[3] >> 16, tag[3]};
        for (size_t k = 0; k < 6; k++) words[5 + 6 * i + k] = (uint16_t)entry[k];
    }
    memcpy(words + RESOLUTION_AT / 2, (uint16_t[]){0, 1, 0, 4}, 8);
    memcpy(words + DATA_AT / 2, ramp(3, 4, 5), 120);
    TIFFSwabArrayOfShort(words, TL_COUNT_OF(words));
    memcpy(words + TEXT_AT / 2, TEXT, sizeof TEXT);
    write_bytes("a.tif", words, sizeof words);
    tl_file_info info = expect_ramp_file("a.tif", 3, 4, 5);
    assert_true(info.has_grid);
    ASSERT_NEAR(info.grid.voxel[0], 0.004, 1e-12);
    ASSERT_NEAR(info.grid.voxel[2], 0.0025, 1e-12);
    cut_short("a.tif", 1);
    expect_refused("a.tif", "375 bytes where its header promises 376");
}

static void libtiff_reads_what_is_written(void **state)
{
    (void)state;
    const tl_grid grid = {{5, 4, 3}, {0.25, 0.5, 2}, {0, 0, 0}};
    ASSERT_OK(save_ramp("a.tif", TL_FLOAT32, (int64_t[]){3, 4, 5}, &grid, false));
    TIFF *file = TIFFOpen("a.tif", "r");
    const char *text = "";
    float resolution = 0, row[5] = {0};
    TIFFGetField(file, TIFFTAG_IMAGEDESCRIPTION, &text);
    TIFFGetField(file, TIFFTAG_YRESOLUTION, &resolution);
    assert_non_null(strstr(text, "\nunit=mm\nspacing=2\n"));
    ASSERT_NEAR(resolution, 2, 0);

    assert_int_equal(TIFFNumberOfDirectories(file), 3);
    assert_true(TIFFSetDirectory(file, 2) && TIFFReadScanline(file, row, 0, 0) == 1);
    ASSERT_NEAR(row[4], 2004, 0);
    TIFFClose(file);
}

static void a_long_series_is_in_numeric_order_and_its_faults_are_named(void **state)
{
    (void)state;
    for (int i = 1; i <= 1200; i++) write_frame(formatted("p_%d.tif", i), i - 1, 2, 3);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual.rlim_max});
    expect_ramp_file("p_*.tif", 1200, 2, 3);
    setrlimit(RLIMIT_NOFILE, &usual);
    unlink("p_1000.tif");
    expect_refused("p_*.tif", "p_1000.tif is missing");
    write_frame("p_1000.tif", 999, 2, 4);
    expect_refused("p_*.tif", "p_1000.tif has 2 rows of 4");
    write_frame("p_1000.tif", 999, 2, 3);
    cut_short("p_77.tif", 30);
    expect_refused("p_*.tif", "p_77.tif: the file is cut short");
}

static void a_stack_past_4_gib_is_bigtiff(void **state)
{
    (void)state;
    for (int64_t frames = 1023; frames <= 1024; frames++) {
        tl_writer *writer = NULL;
        glob_t found;
        ASSERT_OK(
            tl_writer_open("a.tif", TL_FLOAT32, (int64_t[]){frames, 1024, 1024}, NULL, &writer, &test_error));
        assert_int_equal(glob(".*.part", 0, NULL, &found), 0);
        const char *header = read_text(found.gl_pathv[0]);
        assert_int_equal(header[2] + header[3], frames == 1024 ? TIFF_VERSION_BIG : TIFF_VERSION_CLASSIC);
        globfree(&found);
        tl_writer_free(writer);
    }
}

static void folders_steps_and_letter_case_are_understood(void **state)
{
    (void)state;
    assert_int_equal(mkdir("run [1]*", 0700), 0);
    expect_refused("run [1]*", "holds no TIFF files");
    for (int i = 0; i < 7; i++)
        write_frame(formatted("run [1]*/s[2]_%03d.%s", 2 * i, i % 2 ? "TIF" : "tif"), i, 2, 3);
    write_text("run [1]*/._s[2]_000.tif", "a Mac's metadata");
    write_text("run [1]*/log.txt", "notes");
    expect_ramp_file("run [1]*", 7, 2, 3);
    expect_ramp_file("run [1]*/", 7, 2, 3);
    expect_ramp_file("run [1]*/s[2]_???.tif", 7, 2, 3);
    expect_refused("run [1]*/q*.tif", "no file matches");
    write_frame("run [1]*/s[2]_016.tif", 0, 2, 3);
    expect_refused("run [1]*", "s[2]_014.tif is missing");
    write_frame("run [1]*/s[2]_16.tif", 0, 2, 3);
    expect_refused("run [1]*", "have the same number");
    write_frame("run [1]*/flat_1.tif", 0, 2, 3);
    expect_refused("run [1]*", "not of one numbered series");
}

static void a_shorter_series_replaces_all_of_a_longer_one(void **state)
{
    (void)state;
    ASSERT_OK(save_ramp("s_##.tif", TL_UINT16, (int64_t[]){12, 2, 3}, NULL, false));
    ASSERT_OK(save_ramp("s_##.tif", TL_UINT16, (int64_t[]){4, 2, 3}, NULL, true));
    assert_int_equal(count_files(), 4);
    expect_ramp_file("s_*.tif", 4, 2, 3);
}

#if TIFFLIB_VERSION >= 20221213
static int host_messages;

static void count_message(const char *module, const char *format, va_list arguments)
{
    (void)module, (void)format, (void)arguments;
    host_messages++;
}
#endif

static void the_host_programs_handler_is_neither_called_nor_replaced(void **state)
{
    (void)state;
#if TIFFLIB_VERSION >= 20221213
    TIFFErrorHandler usual = TIFFSetErrorHandler(count_message);
    write_text("a.tif", "this is no picture");
    expect_refused("a.tif", "not a TIFF");
    assert_true(TIFFSetErrorHandler(usual) == count_message);
    assert_int_equal(host_messages, 0);
#else
    skip();
#endif
}

static void the_real_series_opens(void **state)
{
    (void)state;
    tl_dataset_info wire = open_dataset(real_data("wire/scan.toml"), NULL);
    tl_scan_options scan = options_of(wire.scan);
    assert_true(scan.views == 91 && scan.rows == 135 && scan.columns == 160);
    ASSERT_NEAR(scan.degrees[2], -84.2001, 0);
    assert_true(value_at(wire.flats, 0, 60, 5) > value_at(wire.darks, 0, 60, 5));
    write_text("s.toml", "beam = 'parallel'");
    scan = options_of(open_dataset(real_data("neutron/sinogram.tif"), "s.toml").scan);
    assert_true(scan.views == 459 && scan.rows == 1 && scan.columns == 503);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_layout_is_read),
        SCRATCH_TEST(colour_and_uneven_pages_are_refused),
        SCRATCH_TEST(an_imagej_stack_with_one_directory_is_read),
        SCRATCH_TEST(libtiff_reads_what_is_written),
        SCRATCH_TEST(a_long_series_is_in_numeric_order_and_its_faults_are_named),
        SCRATCH_TEST(a_stack_past_4_gib_is_bigtiff),
        SCRATCH_TEST(folders_steps_and_letter_case_are_understood),
        SCRATCH_TEST(a_shorter_series_replaces_all_of_a_longer_one),
        SCRATCH_TEST(the_host_programs_handler_is_neither_called_nor_replaced),
        SCRATCH_TEST(the_real_series_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void the_format_is_refused_without_its_library(void **state)
{
    (void)state;
    write_text("a.tif", "II*");
    expect_refused("a.tif", "without TIFF support");
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(the_format_is_refused_without_its_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
