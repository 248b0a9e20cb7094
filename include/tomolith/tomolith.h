/* tomolith: X-ray CT reconstruction on GPUs and CPUs. docs/c-api.md is the guide. */
#ifndef TOMOLITH_H
#define TOMOLITH_H

#include "array.h"
#include "base.h"
#include "binding.h"
#include "calibrate.h"
#include "centre.h"
#include "context.h"
#include "dataset.h"
#include "files.h"
#include "from_file.h"
#include "grid_sample.h"
#include "inputs.h"
#include "job.h"
#include "json.h"
#include "norm.h"
#include "phantom.h"
#include "prepare.h"
#include "project.h"
#include "radiograph.h"
#include "reconstruct.h"
#include "register.h"
#include "registration.h"
#include "sample.h"
#include "scan.h"
#include "solve.h"
#include "stitch.h"
#include "sweep.h"
#include "transform.h"
#include "volume_file.h"

#endif
