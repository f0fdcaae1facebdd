// The older name of HIP's bfloat16.
#pragma once
#include <hip/hip_bf16.h>

using hip_bfloat16 = __hip_bfloat16;
