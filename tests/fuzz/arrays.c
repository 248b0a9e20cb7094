/* Files of arrays, opened and read as a user's are. */
#include "harness.h"

#include "io/reader.h"
#include "solve/checkpoint.h"

#include <sys/stat.h>

#define ZLIB_CONST
#include <zlib.h>

/* Where a read decodes a whole frame or tile, a large one is only opened. */
static void open_and_read(const char *path, const char *name, bool decodes_frames)
{
    tl_reader_options options = tl_reader_defaults();
    options.threads = 1;
    options.time_series = true;
    tl_reader *reader = NULL;
    if (!accepted(tl_reader_open(path, &options, &reader, &fault), name)) return;
    const int64_t frame = decodes_frames ? reader->info.shape[1] * reader->info.shape[2] : 0;
    if (tl_max(frame, tl_element_count((reader->inner ? reader->inner : reader)->piece)) <= 1 << 20)
        read_regions(reader, name);
    tl_reader_free(reader);
}

/* Mutation alone would hardly ever make a stream with a right checksum. Appends it to `head`. */
static void put_deflated(const char *path, fuzz_bytes head, fuzz_bytes plain, bool as_gzip)
{
    enum { WINDOW = 9, GZIP = 16, ROOM = 100 };
    const size_t room = head.size + 2 * plain.size + ROOM;
    uint8_t *file = malloc(room);
    REQUIRE(file);
    memcpy(file, head.data, head.size);
    z_stream stream = {.next_in = plain.data,
                       .avail_in = (uInt)plain.size,
                       .next_out = file + head.size,
                       .avail_out = (uInt)(room - head.size)};
    REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, WINDOW + (as_gzip ? GZIP : 0), 1, Z_DEFAULT_STRATEGY) ==
            Z_OK);
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    put_file(path, (fuzz_bytes){file, head.size + stream.total_out});
    deflateEnd(&stream);
    free(file);
}

void fuzz_npy(fuzz_bytes input)
{
    put_file("a.npy", input);
    open_and_read("a.npy", "a.npy", false);
}

/* NRRD, which is also the solvers' checkpoint, and MetaImage. A second part is the file "a.data". */
void fuzz_text_header(fuzz_bytes input)
{
    enum { METAIMAGE = 1, DEFLATED = 2, GZIP = 4 };
    const unsigned form = take_byte(&input);
    const char *path = form & METAIMAGE ? "a.mha" : "a.nrrd";
    const fuzz_bytes header = take_part(&input);
    if (leads_outside(header)) return;
    put_file("a.data", input);
    if (form & DEFLATED)
        put_deflated(path, header, input, form & GZIP);
    else
        put_file(path, header);
    open_and_read(path, path, false);
    if (!memmem(header.data, header.size, "checkpoint", strlen("checkpoint"))) return;
    tl_checkpoint state = {.inputs = 0xA, .options = 0xB};
    tl_grid grid;
    tl_reader *reader = NULL;
    if (accepted(tl_open_checkpoint(path, &state, &grid, &reader, &fault), path))
        REQUIRE(state.iterations >= 0);
    tl_reader_free(reader);
}

void fuzz_tiff(fuzz_bytes input)
{
    put_file("a.tif", input);
    open_and_read("a.tif", "a.tif", false);
}

static void fuzz_picture(const char *path, fuzz_bytes input)
{
    put_file(path, input);
    open_and_read(path, path, true);
}

/* Each chunk gets its right checksum first. */
void fuzz_png(fuzz_bytes input)
{
    enum { SIGNATURE = 8, AROUND_DATA = 12 };
    uint8_t *file = malloc(input.size + 1);
    REQUIRE(file);
    memcpy(file, input.data, input.size);
    for (size_t at = SIGNATURE, length = 0; at + AROUND_DATA <= input.size; at += AROUND_DATA + length) {
        length = __builtin_bswap32(tl_little_word(file + at));
        if (length > input.size - at - AROUND_DATA) break;
        const uLong sum = crc32(0, file + at + 4, (uInt)length + 4);
        for (size_t i = 0; i < 4; i++) file[at + 8 + length + i] = (uint8_t)(sum >> (24 - 8 * i));
    }
    fuzz_picture("a.png", (fuzz_bytes){file, input.size});
    free(file);
}

void fuzz_jpeg(fuzz_bytes input) { fuzz_picture("a.jpg", input); }
void fuzz_bmp(fuzz_bytes input) { fuzz_picture("a.bmp", input); }

void fuzz_nifti(fuzz_bytes input)
{
    if (take_byte(&input) & 1)
        put_deflated("a.nii", (fuzz_bytes){input.data, 0}, input, true);
    else
        put_file("a.nii", input);
    open_and_read("a.nii", "a.nii", false);
}

/* One file, or a series of up to three. */
void fuzz_dicom(fuzz_bytes input)
{
    put_file("a1.dcm", take_part(&input));
    if (input.size == 0) {
        open_and_read("a1.dcm", "a1.dcm", true);
        return;
    }
    put_file("a2.dcm", take_part(&input));
    put_file("a3.dcm", input);
    open_and_read("a*.dcm", ".dcm", true);
}

/* The array's description, the image's attributes, and the first chunk. */
void fuzz_zarr(fuzz_bytes input)
{
    const fuzz_bytes array = take_part(&input), attributes = take_part(&input);
    if (leads_outside(attributes)) return;
    static bool is_laid_out;
    if (!is_laid_out) is_laid_out = mkdir("a.zarr", 0700) == 0 && mkdir("a.zarr/0", 0700) == 0;
    put_file("a.zarr/.zattrs", attributes);
    put_file("a.zarr/.zgroup", (fuzz_bytes){(const uint8_t *)"{}", attributes.size ? 2 : 0});
    put_file(attributes.size ? "a.zarr/.zarray" : "a.zarr/0/.zarray", (fuzz_bytes){0});
    put_file(attributes.size ? "a.zarr/0/.zarray" : "a.zarr/.zarray", array);
    put_file(attributes.size ? "a.zarr/0.0.0" : "a.zarr/0/0.0.0", (fuzz_bytes){0});
    put_file(attributes.size ? "a.zarr/0/0.0.0" : "a.zarr/0.0.0", input);
    open_and_read("a.zarr", "a.zarr", false);
}
