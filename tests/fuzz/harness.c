#include "harness.h"

#include "core/array.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const struct {
    const char *name;
    fuzz_target *run;
} TARGETS[] = {
    {"npy", fuzz_npy},
    {"text_header", fuzz_text_header},
    {"tiff", fuzz_tiff},
    {"png", fuzz_png},
    {"jpeg", fuzz_jpeg},
    {"bmp", fuzz_bmp},
    {"names", fuzz_names},
    {"nifti", fuzz_nifti},
    {"dicom", fuzz_dicom},
    {"zarr", fuzz_zarr},
    {"hdf5", fuzz_hdf5},
    {"hdf5_filter", fuzz_hdf5_filter},
    {"scan_file", fuzz_scan_file},
    {"ini", fuzz_ini},
    {"rtk", fuzz_rtk},
    {"tescan", fuzz_tescan},
    {"zeiss", fuzz_zeiss},
    {"mrc", fuzz_mrc},
    {"c_arm", fuzz_c_arm},
    {"table", fuzz_table},
    {"transform", fuzz_transform},
    {"journal", fuzz_journal},
    {"tuning_cache", fuzz_tuning_cache},
    {"arguments", fuzz_arguments},
};

tl_error fault;
int acceptances;
static fuzz_target *target;

/* libFuzzer counts wall time, which says little on a busy machine. It stops when it gets this signal. */
static void end_run_after(long cpu_seconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    timer_t timer;
    REQUIRE(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = cpu_seconds}, NULL) == 0);
}

static void give_up_on_input(int number)
{
    (void)number;
    abort();
}

int LLVMFuzzerInitialize(int *count, char ***arguments) /* NOLINT(readability-non-const-parameter) */
{
    static const char FLAG[] = "--target=";
    REQUIRE(*count > 1 && strncmp((*arguments)[1], FLAG, strlen(FLAG)) == 0);
    for (size_t i = 0; i < TL_COUNT_OF(TARGETS); i++)
        if (strcmp((*arguments)[1] + strlen(FLAG), TARGETS[i].name) == 0) target = TARGETS[i].run;
    REQUIRE(target);
    const char *seconds = getenv("FUZZ_SECONDS");
    if (seconds) end_run_after(strtol(seconds, NULL, 10));
    signal(SIGPROF, give_up_on_input);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { MOST_CPU_SECONDS = 5 };
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_CPU_SECONDS}, NULL);
    *fault.message = 0;
    acceptances = 0;
    target((fuzz_bytes){data, size});
    return 0;
}

void report_breach(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not true: %s\nThe last sentence was: %s\n", file, line, condition, fault.message);
}

bool accepted(tl_status status, const char *name)
{
    acceptances += status == TL_OK;
    if (status == TL_OK) return true;
    REQUIRE(status == TL_ERROR_INPUT && *fault.message && strstr(fault.message, name));
    return false;
}

fuzz_bytes take_bytes(fuzz_bytes *input, size_t count)
{
    const fuzz_bytes taken = {input->data, count < input->size ? count : input->size};
    *input = (fuzz_bytes){input->data + taken.size, input->size - taken.size};
    return taken;
}

unsigned take_byte(fuzz_bytes *input) { return input->size ? *take_bytes(input, 1).data : 0; }

fuzz_bytes take_part(fuzz_bytes *input)
{
    static const char LINE[] = "\n====\n";
    const uint8_t *end = memmem(input->data, input->size, LINE, strlen(LINE));
    const fuzz_bytes part = take_bytes(input, end ? (size_t)(end - input->data) : input->size);
    take_bytes(input, strlen(LINE));
    return part;
}

char *copy_as_text(fuzz_bytes input)
{
    char *text = calloc(input.size + 1, 1);
    REQUIRE(text);
    return memcpy(text, input.data, input.size);
}

bool leads_outside(fuzz_bytes input)
{
    for (const uint8_t *c = input.data; c + 2 < input.data + input.size; c++) {
        if (c[0] == '.' && c[1] == '.') return true;
        if (!isalnum(c[0]) && (c[1] == '/' || c[1] == '\\') && isalpha(c[2])) return true;
    }
    return false;
}

void put_file(const char *path, fuzz_bytes contents)
{
    if (contents.size == 0) {
        unlink(path);
        return;
    }
    const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    REQUIRE(file >= 0 && write(file, contents.data, contents.size) == (ssize_t)contents.size);
    close(file);
}

void put_array(const char *path, int64_t frames, int64_t rows, int64_t columns)
{
    uint16_t zero = 0;
    const tl_array zeros = {&zero, TL_UINT16, TL_HOST, 3, {frames, rows, columns}, {0}};
    tl_writer_options options = tl_writer_defaults();
    options.threads = 1;
    options.overwrite = true;
    tl_writer *writer = NULL;
    REQUIRE(tl_writer_open(path, TL_UINT16, zeros.shape, &options, &writer, &fault) == TL_OK);
    REQUIRE(tl_writer_append(writer, &zeros, &fault) == TL_OK && tl_writer_finish(writer, &fault) == TL_OK);
    tl_writer_free(writer);
}

/* The last `side` elements along each axis, or the first. Free its data, which is NULL if it was refused. */
static tl_array read_corner(tl_reader *reader, const tl_file_info *info, const char *name, int64_t side,
                            bool far, tl_type type)
{
    tl_array region = {NULL, type, TL_HOST, 4, {0, 0, 0, info->channels}, {0, 0, 0, 1}};
    int64_t start[3], count = info->channels;
    for (int axis = 2; axis >= 0; axis--) {
        region.shape[axis] = tl_min(side, info->shape[axis]);
        region.strides[axis] = count;
        count *= region.shape[axis];
        start[axis] = far ? info->shape[axis] - region.shape[axis] : 0;
    }
    region.data = malloc((size_t)count * tl_type_size(type));
    REQUIRE(region.data);
    if (accepted(tl_reader_read(reader, start, &region, &fault), name)) return region;
    free(region.data);
    return (tl_array){0};
}

static double last_value(const tl_array *region)
{
    return tl_element(region->data, region->type, region->shape[0] * region->strides[0] - 1);
}

void read_regions(tl_reader *reader, const char *name)
{
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(reader, &info);
    REQUIRE(tl_check_shape(info.shape, "the array", &fault) == TL_OK);
    REQUIRE(info.channels >= 1 && info.channels <= TL_MAX_CHANNELS && info.axes >= 1 && info.axes <= 3);
    REQUIRE(!info.recipe || strlen(info.recipe) < SIZE_MAX);
    REQUIRE(!info.values.unit || strlen(info.values.unit) < SIZE_MAX);
    for (int i = 0; i < 12; i++) REQUIRE(isfinite(info.placement.rows[i / 4][i % 4]));
    const tl_array large = read_corner(reader, &info, name, 5, true, info.type),
                   small = read_corner(reader, &info, name, 1, true, info.type);
    if (large.data && small.data)
        REQUIRE(last_value(&large) == last_value(&small) || isnan(last_value(&large)));
    free(large.data);
    free(small.data);
    free(read_corner(reader, &info, name, 2, false, TL_INT16).data);
}
