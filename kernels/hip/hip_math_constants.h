// HIP's names for the usual constants.
#pragma once
#include <hip/hip_runtime.h>

#define HIP_INF_F INFINITY
#define HIP_NAN_F NAN
#define HIP_MAX_NORMAL_F FLT_MAX
#define HIP_PI_F float(M_PI)
#define HIP_L2E_F float(M_LOG2E)
#define HIP_LN2_F float(M_LN2)
#define HIP_SQRT_TWO_F float(M_SQRT2)
#define HIP_SQRT_HALF_F float(M_SQRT1_2)
#define HIP_SQRT_2_OVER_PI_F float(M_2_SQRTPI * M_SQRT1_2)
#define HIP_INF HUGE_VAL
#define HIP_NAN (double(NAN))
#define HIP_PI M_PI
