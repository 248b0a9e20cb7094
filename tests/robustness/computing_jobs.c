#include "backend/backend.h"
#include "robustness/jobs.h"

#include <stdio.h>

/* A variant is a scan_kind, one of these flags or more, and a CHOICE of the job's own. */
enum { KIND = 15, CORRECTED = 16, REGION = 32, TEXTURE = 64, RESIDENT = 128, GRIDDED = 256, CHOICE = 512 };

static bool has(const job_run *run, int flag) { return run->job->variant & flag; }
static int choice(const job_run *run) { return run->job->variant / CHOICE; }
static tl_precision precision(const job_run *run)
{
    return has(run, TEXTURE) && run->context->device != TL_HOST ? TL_PRECISION_TEXTURE : TL_PRECISION_EXACT;
}

typedef struct scene {
    tl_grid grid;
    tl_array projections, volume, flat_frames, dark_frames;
    tl_corrections steps;
    const tl_array *flats, *darks;
    const tl_corrections *corrections;
} scene;

static tl_status add_corrections(job_run *run, scene *self)
{
    static const int64_t flats_at[] = {0, VIEWS};
    static const double hardening[] = {1, 0.1};
    self->flat_frames = job_array(run, TL_FLOAT32, 2, ROWS, COLUMNS);
    self->dark_frames = job_array(run, TL_FLOAT32, 1, ROWS, COLUMNS);
    for (int i = 0; i < 2 * ROWS * COLUMNS; i++) ((float *)self->flat_frames.data)[i] += 1000;
    self->steps = (tl_corrections){sizeof self->steps,
                                   .crop_columns = {2, 0},
                                   .flats_at = flats_at,
                                   .flat_groups = 2,
                                   .zingers = 0.3,
                                   .air_columns = {1, 1},
                                   .bin = 2,
                                   .rings = true,
                                   .ring_width = 3,
                                   .large_ring_width = 5,
                                   .ring_snr = 3,
                                   .delta_over_beta = 100,
                                   .energy_kev = 20,
                                   .propagation = 500,
                                   .hardening = hardening,
                                   .hardening_terms = 2};
    self->flats = &self->flat_frames;
    self->darks = &self->dark_frames;
    self->corrections = &self->steps;
    return tl_phantom_expose(run->context, 1000, 3, 1, &self->projections, &run->error);
}

static tl_status set_scene(job_run *run, scene *self)
{
    *self = (scene){.grid = run->job->in_slabs ? WIDE_GRID : GRID};
    TL_TRY(simulate_scan(run, (scan_kind)(run->job->variant & KIND), &self->projections));
    self->grid.size[2] = self->projections.shape[1];
    self->volume = job_array(run, TL_FLOAT32, self->grid.size[2], self->grid.size[1], self->grid.size[0]);
    if (has(run, CORRECTED)) TL_TRY(add_corrections(run, self));
    if (!has(run, RESIDENT)) return TL_OK;
    TL_TRY(put_on_device(run, &self->projections));
    return put_on_device(run, &self->volume);
}

static tl_status reconstruct_on(job_run *run, tl_context *context)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.precision = precision(run);
    if (has(run, GRIDDED)) options.backprojection = TL_BACKPROJECTION_FOURIER;
    options.mask = (run->job->variant & KIND) == AWKWARD;
    options.flats = given.flats;
    options.darks = given.darks;
    options.corrections = given.corrections;
    tl_report report = tl_report_defaults();
    TL_TRY(tl_reconstruct(context, run->held.scan, &given.grid, &given.projections, &given.volume, &options,
                          &report, &run->error));
    if (run->job->in_slabs) TL_TRY(expect_slabs(run, report.slabs));
    return keep_array(run, &given.volume);
}

static tl_status reconstruct(job_run *run) { return reconstruct_on(run, run->context); }

/* A context makes its threads and its pinned memory at their first use. */
static tl_status reconstruct_in_new_context(job_run *run)
{
    char devices[80];
    snprintf(devices, sizeof devices, "%s%s%s", run->context->info.name, choice(run) ? "," : "",
             choice(run) ? run->context->info.name : "");
    const tl_context_options options = {sizeof options, devices, 3, run->context->memory};
    TL_TRY(tl_context_create(&options, &run->held.context, &run->error));
    return reconstruct_on(run, run->held.context);
}

static tl_status prepare(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    TL_TRY(
        tl_prepare_scan(run->held.scan, given.corrections, &run->held.other_scan, &given.grid, &run->error));
    keep_scan(run, run->held.other_scan);
    const tl_array integrals = job_array(run, TL_FLOAT32, VIEWS, ROWS / 2, COLUMNS / 2 - 1);
    tl_prepare_options options = tl_prepare_defaults();
    options.values = TL_VALUES_INTENSITIES;
    options.corrections = given.corrections;
    given.steps.flats_at = NULL;
    given.steps.flat_groups = 0;
    TL_TRY(tl_prepare(run->context, run->held.scan, &given.projections, &integrals, &options, NULL,
                      &run->error));
    return keep_array(run, &integrals);
}

static tl_status pair_of_fbp(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    TL_TRY(tl_projector_create_fbp(run->context, run->held.scan, &given.grid, NULL, &run->held.projector,
                                   NULL, &run->error));
    TL_TRY(tl_backproject(run->held.projector, &given.projections, &given.volume, NULL, &run->error));
    TL_TRY(tl_project(run->held.projector, &given.volume, &given.projections, NULL, &run->error));
    return keep_array(run, &given.projections);
}

static tl_status find_norm(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    TL_TRY(tl_projector_create(run->context, run->held.scan, &given.grid, NULL, &run->held.projector,
                               &run->error));
    tl_apply_options options = tl_apply_defaults();
    options.views = (const int64_t[]){0, VIEWS / 4};
    options.view_count = 2;
    double norm = 0;
    TL_TRY(tl_projector_norm(run->held.projector, &options, &norm, &run->error));
    keep_numbers(run, &norm, 1);
    return TL_OK;
}

static tl_status find_centre(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    tl_centre_options options = tl_centre_defaults();
    options.find_roll = choice(run);
    options.flats = given.flats;
    tl_centre_report report = tl_centre_report_defaults();
    TL_TRY(tl_find_centre(run->context, run->held.scan, &given.projections, &options, &report, &run->error));
    keep_numbers(run, (double[]){report.axis_column, report.roll_degrees, report.confidence}, 3);
    return TL_OK;
}

static tl_status fit_corrections(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    TL_TRY(tl_job_create(&run->held.job, &run->error));
    TL_TRY(tl_job_set(run->held.job, "metal", choice(run) ? "0.01" : "auto", &run->error));
    TL_TRY(tl_job_set(run->held.job, "hardening", choice(run) ? "none" : "auto", &run->error));
    tl_job_data data = tl_job_data_defaults();
    data.scan = run->held.scan;
    data.projections = &given.projections;
    TL_TRY(tl_job_plan(run->held.job, run->context, &data, &run->error));
    tl_job_info info = tl_job_info_defaults();
    tl_job_describe(run->held.job, &info);
    const tl_array volume =
        job_array(run, TL_FLOAT32, info.grid.size[2], info.grid.size[1], info.grid.size[0]);
    TL_TRY(tl_job_run(run->held.job, &volume, &run->error));
    return keep_array(run, &volume);
}

static tl_status calibrate(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    tl_calibrate_options options = tl_calibrate_defaults();
    options.find = 1 << TL_FIND_AXIS;
    tl_calibration report = tl_calibration_defaults();
    TL_TRY(tl_calibrate(run->context, run->held.scan, &given.projections, &options, &run->held.other_scan,
                        &report, &run->error));
    keep_numbers(run, (double[]){report.findings[TL_FIND_AXIS].value, report.misfit}, 2);
    return TL_OK;
}

static bool note_iteration(void *has_iterated, const tl_solve_report *so_far)
{
    return *(bool *)has_iterated = so_far->iterations > 0;
}

static bool has_yet_to_iterate(void *has_iterated, double done)
{
    (void)done;
    return !*(bool *)has_iterated;
}

/* Stops after one iteration, and goes on from the checkpoint. */
static tl_status solve(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    const path checkpoint = output_path(run, "checkpoint.nrrd");
    bool has_iterated = false;
    tl_solve_options options = tl_solve_defaults();
    options.method = (tl_method)choice(run);
    for (int axis = 0; axis < 2 && has(run, REGION); axis++) given.grid.voxel[axis] /= 16;
    options.iterations = 2;
    options.tolerance = 1e-9;
    options.flats = given.flats;
    options.corrections = given.corrections;
    options.weigh_by_counts = given.flats;
    if (options.method == TL_METHOD_SIRT) options.support = &given.volume;
    options.checkpoint = checkpoint.text;
    options.monitor = note_iteration;
    options.progress = has_yet_to_iterate;
    options.monitor_user = options.progress_user = &has_iterated;
    const tl_array volume = job_array(run, TL_FLOAT32, given.grid.size[2], GRID.size[1], GRID.size[0]);
    const tl_status status = tl_solve(run->context, run->held.scan, &given.grid, &given.projections, &volume,
                                      &options, NULL, &run->error);
    if (status != TL_CANCELLED) return status;
    options.progress = NULL;
    options.resume = true;
    tl_solve_report report = tl_solve_report_defaults();
    TL_TRY(tl_solve(run->context, run->held.scan, &given.grid, &given.projections, &volume, &options, &report,
                    &run->error));
    keep_numbers(run, (double[]){(double)report.resumed_iterations, report.object_sticks_out}, 2);
    return keep_array(run, &volume);
}

static tl_status project(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    tl_projector_options options = tl_projector_defaults();
    options.model = (tl_model)choice(run);
    options.precision = precision(run);
    TL_TRY(tl_projector_create(run->context, run->held.scan, &given.grid, &options, &run->held.projector,
                               &run->error));
    TRY_TWICE(run, tl_project(run->held.projector, &given.volume, &given.projections, NULL, &run->error));
    TL_TRY(keep_array(run, &given.projections));
    const tl_apply_options subset = {sizeof subset, .views = (const int64_t[]){7, 0, 3}, .view_count = 3};
    given.projections.shape[0] = subset.view_count;
    TRY_TWICE(run,
              tl_backproject(run->held.projector, &given.projections, &given.volume, &subset, &run->error));
    return keep_array(run, &given.volume);
}

static tl_status sample(job_run *run)
{
    enum { POINTS = 40 };
    const tl_affine matrix = {{{0.9, 0.1, 0, 0.3}, {-0.1, 0.9, 0, 0.2}, {0, 0, 1, 0.4}}};
    const tl_array image = job_array(run, TL_FLOAT32, 6, 7, 8), spread = job_array(run, TL_FLOAT32, 6, 7, 8);
    const tl_array output = job_array(run, TL_FLOAT32, 4, 5, 6);
    const tl_array points = {
        job_array(run, TL_FLOAT32, 1, POINTS, 3).data, TL_FLOAT32, TL_HOST, 2, {POINTS, 3}, {3, 1}};
    tl_array gradients = points;
    gradients.data = job_array(run, TL_FLOAT32, 1, POINTS, 3).data;
    const tl_array values = {
        job_array(run, TL_FLOAT32, 1, 1, POINTS).data, TL_FLOAT32, TL_HOST, 1, {POINTS}, {1}};
    tl_sampler_options options = tl_sampler_defaults();
    options.interpolation = (tl_interpolation)choice(run);
    options.precision = precision(run);
    options.smoothing[0] = options.interpolation == TL_INTERPOLATION_CUBIC;
    if (run->context->device != TL_HOST) options.layout = run->job->file;
    TL_TRY(tl_sampler_create(run->context, &image, &options, &run->held.sampler, &run->error));
    tl_sampler *sampler = run->held.sampler;
    const tl_resample_options mapped = {sizeof mapped, .matrix = &matrix};
    TRY_TWICE(run, tl_resample(sampler, &output, &mapped, &run->error));
    TRY_TWICE(run, tl_resample_transpose(sampler, &output, &spread, &mapped, &run->error));
    TRY_TWICE(run, tl_sampler_update(sampler, &spread, &run->error));
    TRY_TWICE(run, tl_sample(sampler, &points, &values, NULL, &run->error));
    const tl_sample_options sloped = {sizeof sloped, .gradients = &gradients};
    TRY_TWICE(run, tl_sample(sampler, &points, &values, &sloped, &run->error));
    TRY_TWICE(run, tl_sample_transpose(sampler, &points, &values, &image, NULL, &run->error));
    double slopes[12];
    const tl_array by_matrix = {slopes, TL_FLOAT64, TL_HOST, 2, {3, 4}, {4, 1}};
    TRY_TWICE(run, tl_resample_gradient(sampler, &output, &by_matrix, NULL, &mapped, &run->error));
    for (int i = 0; i < 12; i++) keep_numbers(run, (double[]){slopes[i] / 1000}, 1);
    TL_TRY(keep_array(run, &gradients));
    return keep_array(run, &image);
}

static tl_status sample_batch(job_run *run)
{
    double numbers[2][3] = {{0.9, 0.1, 0.3}, {-0.1, 0.9, 0.2}}, slopes[6];
    const tl_array matrices = {numbers, TL_FLOAT64, TL_HOST, 3, {1, 2, 3}, {6, 3, 1}};
    tl_array image = {
        job_array(run, TL_FLOAT32, 2, 7, 8).data, TL_FLOAT32, TL_HOST, 4, {1, 2, 7, 8}, {112, 56, 8, 1}};
    tl_array values = image, by_image = image, by_matrices = matrices;
    values.data = job_array(run, TL_FLOAT32, 2, 7, 8).data;
    by_image.data = job_array(run, TL_FLOAT32, 2, 7, 8).data;
    by_matrices.data = memset(slopes, 0, sizeof slopes);
    tl_array *arrays[] = {&image, &values, &by_image, &by_matrices, NULL};
    for (tl_array **next = arrays; *next; next++) TL_TRY(put_on_device(run, *next));
    const tl_grid_sample_options options = {sizeof options, TL_INTERPOLATION_CUBIC,
                                            .coordinates = TL_GRID_COORDINATES_DISPLACEMENT,
                                            .matrices = &matrices};
    TL_TRY(tl_grid_sample(run->context, &image, NULL, &values, &options, &run->error));
    TL_TRY(tl_grid_sample_gradients(run->context, &image, NULL, &values, &by_image, NULL, &by_matrices,
                                    &options, &run->error));
    return keep_array(run, &by_image);
}

static tl_status mix(job_run *run)
{
    const double maps[2][12] = {{1, 0, 0.1, 0, 0, 1, 0, 0, 0, 0, 0, 1},
                                {0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0.1, 1}};
    const tl_array images = job_array(run, TL_FLOAT32, 2, 7, 8), volume = job_array(run, TL_FLOAT32, 2, 7, 8);
    const tl_array shares = job_array(run, TL_FLOAT32, 2, 7, 8);
    TL_TRY(
        tl_blend(run->context, &images, maps[0], (double[]){1, 2}, TL_PRECISION_EXACT, &volume, &run->error));
    TL_TRY(tl_lerp(run->context, &images, &volume, 0, &shares, &volume, &run->error));
    return keep_array(run, &volume);
}

static tl_status make_radiographs(job_run *run)
{
    double numbers[2][6] = {{0, 0, 10, 0, 1, 0}, {5, 0, 0, 1, 0, 0}}, window[2] = {TL_UNSET, TL_UNSET},
           found[2][6];
    const tl_affine sheared = {{{1, 0.2, 0, -6}, {0, 1, 0, -5}, {0, 0, 1, -3}}};
    scene given;
    TL_TRY(set_scene(run, &given));
    tl_phantom phantom;
    TL_TRY(tl_phantom_fit(TL_PHANTOM_SHEPP_LOGAN, &GRID, &phantom, &run->error));
    TL_TRY(tl_phantom_volume(run->context, phantom.ellipsoids, phantom.count, &GRID, &given.volume,
                             &run->error));
    TL_TRY(tl_scan_in_volume_axes(run->held.scan, &sheared, GRID.centre, &run->held.other_scan, &run->error));
    TL_TRY(tl_restore_ray_lengths(run->context, run->held.scan, &sheared, &given.projections, &run->error));
    TL_TRY(tl_convert_values(run->context, TL_LINE_INTEGRALS_TO_INTENSITIES, 0, &given.projections,
                             &run->error));
    TL_TRY(tl_find_window(&given.projections, 0.01, window, &run->error));
    keep_numbers(run, window, 2);

    tl_array radiographs = job_array(run, TL_FLOAT32, (int64_t)2 * VIEWS, ROWS, COLUMNS);
    tl_array poses = {numbers, TL_FLOAT64, TL_HOST, 2, {2, 6}, {6, 1}}, gradients = poses, on_host = poses;
    tl_array *arrays[] = {&given.volume, &radiographs, &poses, &gradients, NULL};
    for (tl_array **next = arrays; *next; next++) TL_TRY(put_on_device(run, *next));
    tl_scene posed = tl_scene_defaults();
    posed.camera = run->held.scan;
    posed.volume = &given.volume;
    posed.placement = sheared;
    TL_TRY(tl_project_poses(run->context, &posed, &poses, &radiographs, &run->error));
    TL_TRY(tl_pose_gradients(run->context, &posed, &poses, &radiographs, &gradients, &run->error));
    on_host.data = found;
    TL_TRY(tl_context_copy(run->context, &on_host, &gradients, &run->error));
    for (int pose = 0; pose < 2; pose++) keep_numbers(run, found[pose], 6);
    return keep_array(run, &radiographs);
}

static tl_status register_images(job_run *run)
{
    const tl_grid grid = {{16, 16, 16}, {1, 1, 1}, {0, 0, 0}};
    tl_array volume = job_array(run, TL_FLOAT32, 16, 16, 16), mask = job_array(run, TL_FLOAT32, 16, 16, 16),
             pictures = job_array(run, TL_FLOAT32, 2, 8, 8);
    tl_phantom phantom;
    TL_TRY(tl_phantom_fit(TL_PHANTOM_SHEPP_LOGAN, &grid, &phantom, &run->error));
    TL_TRY(tl_phantom_volume(run->context, phantom.ellipsoids, phantom.count, &grid, &volume, &run->error));
    TL_TRY(put_on_device(run, &mask));
    const tl_placed_volume placed = {&volume, &mask, {{{1, 0, 0, -7.5}, {0, 1, 0, -7.5}, {0, 0, 1, -7.5}}}};
    tl_registration found = tl_registration_defaults();
    if (has(run, CHOICE)) {
        tl_scan_options camera = {
            sizeof camera,      TL_BEAM_PARALLEL,  2, 8, 8, .degrees = (double[]){0, 90}, .pixel = {2, 2},
            .axis_column = 3.5, .central_row = 3.5};
        TL_TRY(tl_scan_create(&camera, &run->held.scan, &run->error));
        TL_TRY(tl_phantom_project(run->context, phantom.ellipsoids, phantom.count, run->held.scan, &pictures,
                                  &run->error));
        TL_TRY(tl_register_radiographs(run->context, &placed, run->held.scan, &pictures, NULL, NULL, &found,
                                       &run->error));
    } else {
        const tl_register_options options = {sizeof options, .metric = TL_METRIC_MUTUAL_INFORMATION};
        TL_TRY(tl_register(run->context, &placed, &placed, &options, &found, &run->error));
    }
    keep_numbers(run, (double[]){found.verdict, found.similarity}, 2);
    return TL_OK;
}

static tl_status differentiate_views(job_run *run)
{
    scene given;
    TL_TRY(set_scene(run, &given));
    tl_scan_options described = tl_scan_defaults();
    tl_scan_describe(run->held.scan, &described);
    tl_array vectors = {(void *)described.vectors, TL_FLOAT64, TL_HOST, 2, {VIEWS, 12}, {12, 1}},
             gradients = job_array(run, TL_FLOAT64, 1, VIEWS, 12);
    tl_array *arrays[] = {&given.volume, &given.projections, &vectors, &gradients, NULL};
    for (tl_array **next = arrays; *next; next++) TL_TRY(put_on_device(run, *next));
    tl_scene viewed = tl_scene_defaults();
    viewed.camera = run->held.scan;
    viewed.volume = &given.volume;
    viewed.placement = (tl_affine){{{1, 0, 0, -6}, {0, 1, 0, -5}, {0, 0, 1, -3}}};
    TL_TRY(tl_project_views(run->context, &viewed, &vectors, &given.projections, &run->error));
    TL_TRY(tl_view_gradients(run->context, &viewed, &vectors, &given.projections, &gradients, &run->error));
    return keep_array(run, &given.projections);
}

#define JOB(title, function, choices)                                                                        \
    {                                                                                                        \
        .name = (title), .run = (function), .variant = (choices)                                             \
    }

const job COMPUTING_JOBS[] = {
    JOB("FDK", reconstruct, CONE),
    JOB("FBP of a parallel beam", reconstruct, PARALLEL),
    JOB("FBP by gridding", reconstruct, PARALLEL | GRIDDED),
    JOB("FBP of a fan beam", reconstruct, FAN | RESIDENT),
    JOB("FDK of a short scan", reconstruct, SHORT | TEXTURE),
    JOB("FDK with an offset detector", reconstruct, OFFSET),
    JOB("FDK with a curved detector", reconstruct, CURVED),
    JOB("FDK with a tilted axis", reconstruct, TILTED),
    JOB("FDK of an awkward scan", reconstruct, AWKWARD),
    JOB("FBP of a helix", reconstruct, HELICAL),
    JOB("FBP of a shaking helix", reconstruct, SHAKING),
    JOB("FDK with corrections", reconstruct, CONE | CORRECTED),
    JOB("FDK in a new context", reconstruct_in_new_context, CONE),
    {"FDK with corrections on two devices", reconstruct_in_new_context, NULL, CONE | CORRECTED | CHOICE,
     .in_slabs = true},
    JOB("corrections alone", prepare, CONE | CORRECTED),
    JOB("a fit of the beam hardening", fit_corrections, FAN),
    JOB("FBP without the streaks of metal", fit_corrections, FAN | CHOICE),
    JOB("FDK and its transpose", pair_of_fbp, OFFSET),
    JOB("FDK of an awkward scan, and its adjoint", pair_of_fbp, AWKWARD),
    JOB("FBP of a fan beam and its transpose", pair_of_fbp, FAN | RESIDENT),
    JOB("a projector's norm", find_norm, FAN),
    JOB("the centre and the roll", find_centre, TALL | CHOICE),
    JOB("the centre of a cone", find_centre, CONE | CORRECTED),
    JOB("the centre of a short scan", find_centre, SHORT),
    JOB("the centre of a parallel beam", find_centre, PARALLEL),
    JOB("calibration", calibrate, FAN),
    JOB("SIRT", solve, CONE | TL_METHOD_SIRT * CHOICE),
    JOB("SART", solve, PARALLEL | TL_METHOD_SART * CHOICE),
    JOB("CGLS", solve, CONE | CORRECTED | TL_METHOD_CGLS * CHOICE),
    JOB("MLEM", solve, FAN | TL_METHOD_MLEM * CHOICE),
    JOB("OSEM", solve, FAN | TL_METHOD_OSEM * CHOICE),
    JOB("TV", solve, CONE | TL_METHOD_TV * CHOICE),
    JOB("q-GGMRF on a small region", solve, FAN | REGION | TL_METHOD_QGGMRF * CHOICE),
    JOB("distance on a cone", project, CONE | TL_MODEL_DISTANCE * CHOICE),
    JOB("distance on a parallel beam", project, PARALLEL | RESIDENT | TL_MODEL_DISTANCE * CHOICE),
    JOB("distance on a fan", project, FAN | TL_MODEL_DISTANCE * CHOICE),
    JOB("joseph", project, CONE | TL_MODEL_JOSEPH * CHOICE),
    JOB("siddon", project, TILTED | TL_MODEL_SIDDON * CHOICE),
    JOB("sampled rays", project, CURVED | TEXTURE | TL_MODEL_SAMPLED * CHOICE),
    {.name = "linear reads", .run = sample, .file = "cells"},
    {.name = "sorted reads", .run = sample, .file = "sorted"},
    JOB("reads of a texture", sample, TEXTURE),
    JOB("cubic reads", sample, TL_INTERPOLATION_CUBIC *CHOICE),
    JOB("a batch of reads", sample_batch, 0),
    JOB("registering volumes", register_images, 0),
    JOB("registering radiographs", register_images, CHOICE),
    JOB("blending and mixing", mix, 0),
    JOB("radiographs", make_radiographs, CONE),
    JOB("gradients by views", differentiate_views, CONE),
    {0},
};
