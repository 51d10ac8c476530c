// The whole C++ interface of the runtime library. android.h, files.h and drawing.h are apart.
#pragma once

#include "falconet/detection.h"
#include "falconet/device.h"
#include "falconet/dtype.h"
#include "falconet/error.h"
#include "falconet/generator.h"
#include "falconet/image.h"
#include "falconet/limits.h"
#include "falconet/log.h"
#include "falconet/model.h"
#include "falconet/operations.h"
#include "falconet/run_options.h"
#include "falconet/session.h"
#include "falconet/shape.h"
#include "falconet/tensor.h"
#include "falconet/version.h"
