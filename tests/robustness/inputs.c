#include "robustness/jobs.h"
#include "support/scratch.h"

#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void save(const char *name, const tl_array *frames, tl_type type)
{
    const tl_grid grid = {{frames->shape[2], frames->shape[1], frames->shape[0]}, {0.5, 0.5, 2}, {1, 2, 3}};
    tl_writer_options options = tl_writer_defaults();
    options.grid = &grid;
    options.recipe = "an input";
    options.values.unit = "HU";
    options.compress = strstr(name, ".mha");
    tl_writer *writer = NULL;
    ASSERT_OK(tl_writer_open(name, type, frames->shape, &options, &writer, &test_error));
    ASSERT_OK(tl_writer_append(writer, frames, &test_error));
    ASSERT_OK(tl_writer_finish(writer, &test_error));
    tl_writer_free(writer);
}

static void add_dataset(hid_t file, const char *name, int axes, const hsize_t *shape, const float *values)
{
    hid_t space = H5Screate_simple(axes, shape, NULL);
    hid_t links = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    if (axes == 3) {
        H5Pset_chunk(creation, 3, (hsize_t[]){shape[0], ROWS / 2, COLUMNS});
        H5Pset_deflate(creation, 1);
    }
    hid_t dataset = H5Dcreate2(file, name, H5T_NATIVE_FLOAT, space, links, creation, H5P_DEFAULT);
    assert_true(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    H5Dclose(dataset);
    H5Pclose(creation);
    H5Pclose(links);
    H5Sclose(space);
}

static void write_beamline_files(const tl_array *counts, const tl_array *flat)
{
    float degrees[VIEWS], keys[VIEWS] = {1, 2};
    for (int view = 0; view < VIEWS; view++) degrees[view] = (float)view * 360 / VIEWS;
    const hsize_t shape[] = {VIEWS, ROWS, COLUMNS};
    hid_t file = H5Fcreate("in/exchange.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    add_dataset(file, "/exchange/data", 3, shape, counts->data);
    add_dataset(file, "/exchange/data_white", 3, (hsize_t[]){1, ROWS, COLUMNS}, flat->data);
    add_dataset(file, "/exchange/theta", 1, shape, degrees);
    H5Fclose(file);

    file = H5Fcreate("in/linked.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    add_dataset(file, "/process/acquisition/dark_fields/dark_field_value", 0, NULL, (float[]){1});
    add_dataset(file, "/process/acquisition/rotation/rotation_step", 0, NULL, degrees + 1);
    H5Gclose(H5Gcreate2(file, "/exchange", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    H5Lcreate_external("exchange.h5", "/exchange/data_white", file, "/exchange/data_white", H5P_DEFAULT,
                       H5P_DEFAULT);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE), whole = H5Screate_simple(3, shape, NULL);
    H5Pset_virtual(creation, whole, "exchange.h5", "/exchange/data", whole);
    H5Dclose(H5Dcreate2(file, "/exchange/data", H5T_NATIVE_FLOAT, whole, H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Sclose(whole);
    H5Pclose(creation);
    H5Fclose(file);

    file = H5Fcreate("in/nexus.nxs", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    add_dataset(file, "/entry/detector/data", 3, shape, counts->data);
    add_dataset(file, "/entry/detector/image_key", 1, shape, keys);
    add_dataset(file, "/entry/detector/x_pixel_size", 0, NULL, (float[]){2});
    add_dataset(file, "/entry/detector/transformations/ry", 0, NULL, (float[]){180});
    add_dataset(file, "/entry/sample/rotation_angle", 1, shape, degrees);
    hid_t type = H5Tcopy(H5T_C_S1), space = H5Screate(H5S_SCALAR);
    H5Tset_size(type, 2);
    hid_t unit = H5Acreate_by_name(file, "/entry/detector/x_pixel_size", "units", type, space, H5P_DEFAULT,
                                   H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Awrite(unit, type, "mm") >= 0);
    H5Aclose(unit);
    H5Sclose(space);
    H5Tclose(type);
    H5Fclose(file);
}

/* Each scan has three views. */
static void write_scanner_files(tl_array frames)
{
    frames.shape[0] = 3;
    write_text(
        "in/nikon/part.xtekct",
        "[XTekCT]\nName=part\nSrcToObject=60\nSrcToDetector=66\nDetectorPixelsX=32\nDetectorPixelsY=8\n"
        "DetectorPixelSizeX=1\nDetectorPixelSizeY=1\nProjections=3\nAngularStep=120\n");
    write_text("in/nikon/part.ang", "1: 0\n2: 100\n3: 250\n");
    save("in/nikon/part_####.tif", &frames, TL_UINT16);
    write_text(
        "in/skyscan/bone.log",
        "[Acquisition]\nFilename Prefix=bone\nNumber Of Files=3\nNumber Of Rows=8\nNumber Of Columns=32\n"
        "Object to Source (mm)=60\nImage Pixel Size (um)=900\nRotation Step (deg)=120\n");
    write_text("in/skyscan/bone_TS.csv", "Image, X, Y\n0, 1, 2\n1, 0, 0\n2, 0.5, -1\n");
    save("in/skyscan/bone####.tif", &frames, TL_UINT16);
    for (int part = 0; part < 2; part++) {
        char log[400];
        snprintf(log, sizeof log,
                 "[Acquisition]\nNumber Of Files=3\nNumber Of Rows=8\nNumber Of Columns=32\nObject to Source "
                 "(mm)=60\n"
                 "Image Pixel Size (um)=900\nRotation Step (deg)=120\nNumber of connected scans=2\n"
                 "Current scan number=%d\nScanning position=%d mm\n",
                 part + 1, 9 * part);
        write_text(formatted("in/connected/bone~0%d.log", part), log);
        save(formatted("in/connected/bone~0%d####.tif", part), &frames, TL_UINT16);
    }
    write_text("in/waygate/plug.pca", "[Geometry]\nFDD=66\nFOD=60\nVoxelSizeX=1\nVoxelSizeY=1\n"
                                      "[CT]\nNumberImages=2\nRotationSector=360\n[Image]\nDimX=32\nDimY=8\n");
    save("in/waygate/plug####.tif", &frames, TL_UINT16);
    write_text(
        "in/rtk/geometry.xml",
        "<RTKThreeDCircularGeometry version=\"3\"><SourceToIsocenterDistance>60</SourceToIsocenterDistance>"
        "<SourceToDetectorDistance>66</SourceToDetectorDistance><Projection><Angle>0</Angle></Projection>"
        "<Projection><Angle>120</Angle></Projection><Projection><Angle>240</Angle></Projection>"
        "</RTKThreeDCircularGeometry>");
    save("in/rtk/projections.mha", &frames, TL_FLOAT32);
    write_text("in/tescan/scan settings.txt",
               "SDD : 66\nSOD : 60\nVoxel size : 900\nBinning value : 1\n"
               "ROI (LTRB) : 0,0,31,7\n# projections: 3\nStart angle : 0\nLast angle : 240\n");
    save("in/tescan/scan_######.tif", &frames, TL_UINT16);
    save("in/tescan/io######.tif", &frames, TL_UINT16);
    write_text("in/tilts.tlt", "-30\n0\n30\n");
    write_text("in/tilts.xf", "1 0 0 1 2 0\n1 0.1 -0.1 1 0 0\n1 0 0 1 0 -1\n");
    save("in/tilts.mrc", &frames, TL_FLOAT32);
}

/* With implicit types, in little endian. */
static void put_element(FILE *file, uint32_t tag, const void *value, size_t bytes)
{
    const uint32_t head[] = {tag >> 16 | tag << 16, (uint32_t)bytes};
    fwrite(head, 1, sizeof head, file);
    fwrite(value, 1, bytes, file);
}

static void write_dicom_slice(int index)
{
    static const char START[] = "DICM\x02\0\x10\0UI\x12\0"
                                "1.2.840.10008.1.2";
    FILE *file = fopen(formatted("in/dicom/IM%d", index), "wb");
    assert_non_null(file);
    fwrite((char[128]){0}, 1, 128, file);
    fwrite(START, 1, sizeof START, file);
    put_element(file, 0x00080016, "1.2.840.10008.5.1.4.1.1.2", 26);
    put_element(file, 0x00080060, "CT", 2);
    put_element(file, 0x0020000E, "1.23", 4);
    put_element(file, 0x00200032, formatted("0\\0\\%d ", 2 * index), 6);
    put_element(file, 0x00200037, "1\\0\\0\\0\\1\\0 ", 12);
    put_element(file, 0x00280002, &(uint16_t){1}, 2);
    put_element(file, 0x00280004, "MONOCHROME2 ", 12);
    put_element(file, 0x00280010, &(uint16_t){4}, 2);
    put_element(file, 0x00280011, &(uint16_t){5}, 2);
    put_element(file, 0x00280030, "1\\1 ", 4);
    put_element(file, 0x00280100, &(uint16_t){16}, 2);
    put_element(file, 0x00280101, &(uint16_t){16}, 2);
    put_element(file, 0x00280103, &(uint16_t){0}, 2);
    put_element(file, 0x7FE00010, ramp(3, 4, 5) + (ptrdiff_t)index * 20, 40);
    assert_int_equal(fclose(file), 0);
}

static void write_c_arm_run(void)
{
    FILE *file = fopen("in/run.dcm", "wb");
    assert_non_null(file);
    put_element(file, 0x00080016, "1.2.840.10008.5.1.4.1.1.12.1", 28);
    put_element(file, 0x00080060, "XA", 2);
    put_element(file, 0x00181110, "66", 2);
    put_element(file, 0x00181111, "60", 2);
    put_element(file, 0x00181164, "1\\1 ", 4);
    put_element(file, 0x00181510, "10", 2);
    put_element(file, 0x00181520, "0\\40\\90 ", 8);
    put_element(file, 0x00280008, "3 ", 2);
    put_element(file, 0x00280010, &(uint16_t){4}, 2);
    put_element(file, 0x00280011, &(uint16_t){5}, 2);
    put_element(file, 0x00280100, &(uint16_t){16}, 2);
    put_element(file, 0x00280101, &(uint16_t){16}, 2);
    put_element(file, 0x7FE00010, ramp(3, 4, 5), 120);
    assert_int_equal(fclose(file), 0);
}

/* An OLE file in sectors of 4 KiB: the header, the table, the directory, the small table and its streams. */
static void write_zeiss_file(void)
{
    enum { WORDS = 1024, END = -2, NONE = -1 };
    const struct {
        const char *name;
        int32_t right, child, bytes;
        const void *data;
    } entries[] = {
        {"Root Entry", NONE, 1, 4 * WORDS, NULL},
        {"ImageInfo", 2, 4, 0, NULL},
        {"ImageData1", 3, 10, 0, NULL},
        {"ReferenceData", NONE, 12, 0, NULL},
        {"ImageWidth", 5, NONE, 4, &(int32_t){4}},
        {"ImageHeight", 6, NONE, 4, &(int32_t){2}},
        {"NoOfImages", 7, NONE, 4, &(int32_t){2}},
        {"DataType", 8, NONE, 4, &(int32_t){5}},
        {"Angles", 9, NONE, 8, (float[]){0, 90}},
        {"PixelSize", 13, NONE, 4, &(float){2}},
        {"Image1", 11, NONE, 16, "the first image."},
        {"Image2", NONE, NONE, 16, "the second image"},
        {"Image", NONE, NONE, 16, "their flat field"},
        {"XrayGeometry", NONE, NONE, 4, &(int32_t){2}},
    };
    int32_t sectors[5][WORDS] = {{[7] = 0xCFFFE, [11] = 1, [12] = 1, [15] = 2}, {END, END, END, END}};
    memcpy(sectors, "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", 8);
    for (size_t i = 0; i < TL_COUNT_OF(entries); i++) {
        int32_t *entry = sectors[2] + 32 * i;
        for (size_t c = 0; entries[i].name[c]; c++) ((char *)entry)[2 * c] = entries[i].name[c];
        memcpy(entry + 16,
               (int32_t[]){entries[i].data ? 2 << 16 : 1 << 16, NONE, entries[i].right, entries[i].child},
               16);
        entry[29] = i == 0 ? 3 : (int32_t)i;
        entry[30] = entries[i].bytes;
        sectors[3][i] = END;
        if (entries[i].data) memcpy(sectors[4] + 16 * i, entries[i].data, (size_t)entries[i].bytes);
    }
    FILE *file = fopen("in/scan.txrm", "wb");
    assert_non_null(file);
    fwrite(sectors, 1, sizeof sectors, file);
    assert_int_equal(fclose(file), 0);
}

static void write_small_files(void)
{
    write_text("in/scan.toml", "beam = \"cone\"\nsource_to_axis = 200\nsource_to_detector = 210\n"
                               "[detector]\npixel = 1\naxis_column = \"auto\"\n[angles]\nrange = 360\n"
                               "[data]\nprojections = \"counts.npy\"\nflats = \"flat.tif\"\n");
    write_text("in/shifted.toml", "beam = \"cone\"\nsource_to_axis = 200\nsource_to_detector = 210\n"
                                  "[detector]\naxis_column = \"auto\"\nslant = 1\nshifts = \"shifts.txt\"\n"
                                  "[data]\nprojections = \"counts.npy\"\nflats = \"flat.tif\"\n");
    char shifts[4 * VIEWS + 1] = "";
    for (int i = 0; i < 4 * VIEWS; i++) shifts[i] = "1 0\n"[i % 4];
    write_text("in/shifts.txt", shifts);
    write_text("in/geometry.toml", "beam = \"parallel\"\n[detector]\ncolumns = 32\nrows = 8\npixel = [1, 2]\n"
                                   "[angles]\nfile = \"angles.txt\"\n");
    write_text("in/angles.txt", "0\n50\n110\n");
    write_text("in/poses.csv", "0,0,10,0,1,0\n5,0,0,1,0,0\n");
    write_text("in/points.csv", "x,y,z\n1,2,3\n2.5,1,0\n");
    write_text("in/transform.tfm", "#Insight Transform File V1.0\nTransform: Euler3DTransform_double_3_3\n"
                                   "Parameters: 0.1 0 0 1 0 0\nFixedParameters: 0 0 0\n");
    write_text("in/spline.tfm", "Transform: BSplineTransform_double_2_2_1\nParameters: 1 0 2 0 0 1 0 -1\n"
                                "FixedParameters: 2 2 -9 -9 18 18 1 0 0 1\n");
}

/* A clock stands beside the frame's number, and a dark among the projections. */
static void write_series_with_a_gap(void)
{
    static const char *const NAMES[] = {"235958_1", "235959_2", "000001_4", "000002_5", "dark"};
    uint8_t greys[] = {90, 80, 70, 60, 50, 40};
    const tl_array frames = tl_host_array(greys, TL_UINT8, 1, 2, 3);
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++)
        save(formatted("in/gaps/%s.png", NAMES[i]), &frames, TL_UINT8);
    write_text("in/gaps.toml", "[data]\nprojections = \"gaps\"\nallow_missing = true\nframes = [1, 5]\n"
                               "flats = 250\ndarks = \"gaps/dark.png\"\n");
}

static void write_overlapping_volumes(void)
{
    enum { SIDE = 16, SLICES = 20, STEP = 8 };
    static float waves[STEP + SLICES][SIDE][SIDE];
    for (int z = 0; z < STEP + SLICES; z++)
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                waves[z][y][x] =
                    (float)(sin(0.7 * x + 0.02 * z * z) + sin(0.6 * y - 0.5 * z) + cos(0.05 * x * y));
    for (int part = 0; part < 2; part++) {
        const tl_array volume = tl_host_array(waves[part ? STEP : 0], TL_FLOAT32, SLICES, SIDE, SIDE);
        save(part ? "in/upper.nrrd" : "in/lower.nrrd", &volume, TL_FLOAT32);
    }
}

static tl_status write_arrays(job_run *run)
{
    static const char *const volumes[] = {"in/volume.raw",    "in/volume.tif",  "in/series/##.tif",
                                          "in/volume.h5",     "in/volume.zarr", "in/volume.nii",
                                          "in/volume.nii.gz", "in/volume.nhdr", "in/volume.mha"};
    const tl_array volume = job_array(run, TL_FLOAT32, GRID.size[2], GRID.size[1], GRID.size[0]);
    for (size_t i = 0; i < TL_COUNT_OF(volumes); i++) save(volumes[i], &volume, TL_FLOAT32);
    tl_array counts, flat = job_array(run, TL_FLOAT32, 1, ROWS, COLUMNS);
    for (int i = 0; i < ROWS * COLUMNS; i++) ((float *)flat.data)[i] += 10000;
    TL_TRY(simulate_scan(run, CONE, &counts));
    TL_TRY(tl_phantom_expose(run->context, 10000, 0, 1, &counts, &run->error));
    save("in/counts.npy", &counts, TL_UINT16);
    save("in/flat.tif", &flat, TL_UINT16);
    write_beamline_files(&counts, &flat);
    write_scanner_files(counts);
    write_series_with_a_gap();
    write_overlapping_volumes();
    return TL_OK;
}

void make_inputs(void)
{
    static const char *const folders[] = {"",        "series",    "gaps",    "dicom", "nikon",
                                          "skyscan", "connected", "waygate", "rtk",   "tescan"};
    static const job writing = {.run = write_arrays};
    static job_run run;
    for (size_t i = 0; i < TL_COUNT_OF(folders); i++)
        assert_int_equal(mkdir(formatted("in/%s", folders[i]), 0777), 0);
    write_small_files();
    for (int index = 0; index < 3; index++) write_dicom_slice(index);
    write_c_arm_run();
    write_zeiss_file();
    run.job = &writing;
    ASSERT_OK(tl_context_create(&(tl_context_options){sizeof(tl_context_options), "cpu", 1, 0}, &run.context,
                                &test_error));
    assert_int_equal(run_job(&run), TL_OK);
    tl_context_free(run.context);
}
