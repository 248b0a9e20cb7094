/* Scan files, scanners' files, and numbers as text. */
#include "harness.h"

#include "io/reader.h"
#include "io/scan/settings.h"
#include "io/scan/table.h"
#include "io/vendor/connected.h"

#include <math.h>
#include <sys/stat.h>

enum { VIEWS = 4, ROWS = 3, COLUMNS = 5 };

/* Without data to contradict it, a count of millions is a long job and no fault. */
static bool is_small_scan(const char *path)
{
    tl_settings settings = {0};
    const bool is_small = accepted(tl_settings_load(path, &settings, &fault), "") &&
                          tl_setting_or(&settings, TL_KEY_COUNT, 0, 0) <= 100 &&
                          settings.of[TL_KEY_LIST].count + settings.of[TL_KEY_VECTORS].count <= 1000;
    tl_settings_free(&settings);
    return is_small;
}

static void open_scan(const char *path)
{
    tl_dataset_options options = tl_dataset_defaults();
    options.projections_optional = true;
    tl_dataset *dataset = NULL;
    if (!is_small_scan(path) || !accepted(tl_dataset_open(path, &options, &dataset, &fault), "")) return;
    tl_dataset_info info = tl_dataset_info_defaults();
    tl_dataset_describe(dataset, &info);
    for (int axis = 0; axis < 3; axis++)
        REQUIRE(info.grid.size[axis] > 0 && info.grid.voxel[axis] > 0 && isfinite(info.grid.centre[axis]));
    tl_reader *readers[3] = {info.projections, info.flats, info.darks};
    for (size_t i = 0; i < 3; i++) {
        if (!readers[i]) continue;
        tl_reader_set_threads(readers[i], 1);
        read_regions(readers[i], "");
    }
    tl_dataset_free(dataset);
}

void fuzz_scan_file(fuzz_bytes input)
{
    static bool has_data;
    if (!has_data) {
        put_array("p.npy", VIEWS, ROWS, COLUMNS);
        put_array("p.raw", VIEWS, ROWS, COLUMNS);
        put_array("f.npy", 2, ROWS, COLUMNS);
        put_array("a.npy", 1, 1, VIEWS);
        put_array("v.npy", 1, VIEWS, TL_VIEW_NUMBERS);
        has_data = true;
    }
    if (leads_outside(input)) return;
    put_file("a.toml", input);
    open_scan("a.toml");
}

/* As the first of two parts. Most logs are no such part, so a refusal counts for nothing. */
static void find_connected_scans(fuzz_bytes log)
{
    static const char SECOND[] =
        "[Acquisition]\nNumber of connected scans=2\nCurrent scan number=2\nScanning position=1\n";
    mkdir("parts", 0700);
    put_file("parts/a~00.log", log);
    put_file("parts/a~01.log", (fuzz_bytes){(const uint8_t *)SECOND, sizeof SECOND - 1});
    tl_connected_scans found = {0};
    if (tl_find_connected_scans("parts", &found, NULL) == TL_OK)
        REQUIRE(found.logs.count == 2 && isfinite(found.heights[0]));
    tl_connected_scans_free(&found);
}

/* A second part is Nikon's table of angles, and SkyScan's of shifts. */
void fuzz_ini(fuzz_bytes input)
{
    static const char *const PATHS[] = {"scan/a.xtekct", "scan/a.log", "scan/a.pca"};
    static bool has_images;
    if (!has_images) {
        REQUIRE(mkdir("scan", 0700) == 0); /* since the readers also look in the folder above */
        put_array("scan/b_##.tif", VIEWS, ROWS, COLUMNS);
        has_images = true;
    }
    const char *path = PATHS[take_byte(&input) % TL_COUNT_OF(PATHS)];
    if (leads_outside(input)) return;
    const fuzz_bytes parameters = take_part(&input);
    put_file(path, parameters);
    if (path == PATHS[1]) find_connected_scans(parameters);
    put_file("scan/a.ang", input);
    put_file("scan/a_TS.csv", input);
    open_scan(path);
}

void fuzz_rtk(fuzz_bytes input)
{
    static bool has_data;
    for (int views = 1; views <= VIEWS && !has_data; views++) {
        char path[16];
        snprintf(path, sizeof path, "%d.mha", views);
        put_array(path, views, ROWS, COLUMNS);
    }
    has_data = true;
    put_file("a.xml", input);
    open_scan("a.xml");
}

void fuzz_tescan(fuzz_bytes input)
{
    static bool has_images;
    if (!has_images) {
        REQUIRE(mkdir("scan", 0700) == 0);
        put_array("scan/scan_######.tif", VIEWS, ROWS, COLUMNS);
        put_array("scan/io######.tif", 2, ROWS, COLUMNS);
        has_images = true;
    }
    put_file("scan/scan settings.txt", input);
    open_scan("scan/scan settings.txt");
}

/* As an array, which needs no geometry, and then as a scan. */
static void open_both_ways(const char *path, fuzz_bytes contents)
{
    put_file(path, contents);
    tl_reader *reader = NULL;
    const bool is_open = accepted(tl_reader_open(path, NULL, &reader, &fault), path);
    const bool is_large = is_open && reader->info.shape[1] * reader->info.shape[2] > 1 << 20;
    tl_reader_set_threads(reader, 1);
    if (is_open && !is_large) read_regions(reader, path);
    tl_reader_free(reader);
    if (!is_large) open_scan(path);
}

void fuzz_zeiss(fuzz_bytes input) { open_both_ways("a.txrm", input); }
void fuzz_c_arm(fuzz_bytes input) { open_both_ways("a.dcm", input); }

/* The stack, its angles and its alignments. */
void fuzz_mrc(fuzz_bytes input)
{
    const fuzz_bytes stack = take_part(&input);
    put_file("a.tlt", take_part(&input));
    put_file("a.xf", input);
    open_both_ways("a.mrc", stack);
}

static void load_poses(const char *path)
{
    static tl_scan *camera;
    tl_scan_options options = tl_scan_defaults();
    options.views = options.rows = options.columns = 1;
    options.degrees = (const double[]){0};
    options.pixel[0] = options.pixel[1] = 1;
    if (!camera) REQUIRE(tl_scan_create(&options, &camera, &fault) == TL_OK);
    tl_scan *posed = NULL;
    accepted(tl_scan_load_poses(camera, (const double[]){0, 0, 0}, path, &posed, &fault), path);
    tl_scan_free(posed);
}

/* The same text as angles, as shifts, as poses and as points. */
void fuzz_table(fuzz_bytes input)
{
    put_file("a.txt", input);
    double *degrees = NULL;
    int64_t count = 0;
    if (accepted(tl_load_angles("a.txt", &degrees, &count, &(double){0}, &fault), "a.txt"))
        for (int64_t i = 0; i < count; i++) REQUIRE(isfinite(degrees[i]));
    free(degrees);
    tl_number_table shifts;
    if (accepted(tl_load_shift_table("a.txt", &shifts, &fault), "a.txt"))
        for (int64_t i = 0; i < shifts.count; i++) REQUIRE(isfinite(shifts.numbers[i]));
    free(shifts.numbers);
    load_poses("a.txt");
    tl_array table;
    if (accepted(tl_table_load("a.txt", &table, &fault), "a.txt")) {
        REQUIRE(table.shape[1] > 0 && table.shape[2] > 0);
        memset(table.data, 0, (size_t)(table.shape[1] * table.shape[2]) * sizeof(double));
    }
    free(table.data);
}

void fuzz_transform(fuzz_bytes input)
{
    const char *path = take_byte(&input) & 1 ? "a.mat" : "a.tfm";
    put_file(path, input);
    tl_transform *transform = NULL;
    if (!accepted(tl_transform_load(path, &transform, &fault), path)) return;
    tl_affine map;
    tl_transform_matrix(transform, &map);
    tl_transform_points(transform, (double[]){0, 0, 0, 1, 1, 1, 2.5, -0.5, 3, NAN, 1e300, 0}, 4);
    tl_transform_free(transform);
    for (int i = 0; i < 12; i++) REQUIRE(isfinite(map.rows[i / 4][i % 4]));
}
