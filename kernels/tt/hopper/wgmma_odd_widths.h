// The widths between those of wgmma_widths.h. They are apart because every kernel would pay for parsing them.
#pragma once
#include <tt/hopper/wgmma_widths.h>

#define TT_FOUR(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])

#define TT_NAMES_24 TT_NAMES_16 ", %8, %9, %10, %11"
#define TT_NAMES_40 TT_NAMES_32 ", %16, %17, %18, %19"
#define TT_NAMES_56 TT_NAMES_48 ", %24, %25, %26, %27"
#define TT_NAMES_72 TT_NAMES_64 ", %32, %33, %34, %35"
#define TT_NAMES_88 TT_NAMES_80 ", %40, %41, %42, %43"
#define TT_NAMES_104 TT_NAMES_96 ", %48, %49, %50, %51"
#define TT_NAMES_120 TT_NAMES_112 ", %56, %57, %58, %59"
#define TT_NAMES_136 TT_NAMES_128 ", %64, %65, %66, %67"
#define TT_NAMES_152 TT_NAMES_144 ", %72, %73, %74, %75"
#define TT_NAMES_168 TT_NAMES_160 ", %80, %81, %82, %83"
#define TT_NAMES_184 TT_NAMES_176 ", %88, %89, %90, %91"
#define TT_NAMES_200 TT_NAMES_192 ", %96, %97, %98, %99"
#define TT_NAMES_216 TT_NAMES_208 ", %104, %105, %106, %107"
#define TT_NAMES_232 TT_NAMES_224 ", %112, %113, %114, %115"
#define TT_NAMES_248 TT_NAMES_240 ", %120, %121, %122, %123"

#define TT_VALUES_24(d) TT_VALUES_16(d), TT_FOUR(d, 8)
#define TT_VALUES_40(d) TT_VALUES_32(d), TT_FOUR(d, 16)
#define TT_VALUES_56(d) TT_VALUES_48(d), TT_FOUR(d, 24)
#define TT_VALUES_72(d) TT_VALUES_64(d), TT_FOUR(d, 32)
#define TT_VALUES_88(d) TT_VALUES_80(d), TT_FOUR(d, 40)
#define TT_VALUES_104(d) TT_VALUES_96(d), TT_FOUR(d, 48)
#define TT_VALUES_120(d) TT_VALUES_112(d), TT_FOUR(d, 56)
#define TT_VALUES_136(d) TT_VALUES_128(d), TT_FOUR(d, 64)
#define TT_VALUES_152(d) TT_VALUES_144(d), TT_FOUR(d, 72)
#define TT_VALUES_168(d) TT_VALUES_160(d), TT_FOUR(d, 80)
#define TT_VALUES_184(d) TT_VALUES_176(d), TT_FOUR(d, 88)
#define TT_VALUES_200(d) TT_VALUES_192(d), TT_FOUR(d, 96)
#define TT_VALUES_216(d) TT_VALUES_208(d), TT_FOUR(d, 104)
#define TT_VALUES_232(d) TT_VALUES_224(d), TT_FOUR(d, 112)
#define TT_VALUES_248(d) TT_VALUES_240(d), TT_FOUR(d, 120)

namespace tt::hopper {

TT_WGMMA(24, 12, 13, 14, 15, 16, 17, 18)
TT_WGMMA(40, 20, 21, 22, 23, 24, 25, 26)
TT_WGMMA(56, 28, 29, 30, 31, 32, 33, 34)
TT_WGMMA(72, 36, 37, 38, 39, 40, 41, 42)
TT_WGMMA(88, 44, 45, 46, 47, 48, 49, 50)
TT_WGMMA(104, 52, 53, 54, 55, 56, 57, 58)
TT_WGMMA(120, 60, 61, 62, 63, 64, 65, 66)
TT_WGMMA(136, 68, 69, 70, 71, 72, 73, 74)
TT_WGMMA(152, 76, 77, 78, 79, 80, 81, 82)
TT_WGMMA(168, 84, 85, 86, 87, 88, 89, 90)
TT_WGMMA(184, 92, 93, 94, 95, 96, 97, 98)
TT_WGMMA(200, 100, 101, 102, 103, 104, 105, 106)
TT_WGMMA(216, 108, 109, 110, 111, 112, 113, 114)
TT_WGMMA(232, 116, 117, 118, 119, 120, 121, 122)
TT_WGMMA(248, 124, 125, 126, 127, 128, 129, 130)

}  // namespace tt::hopper
