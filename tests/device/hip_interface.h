// Lets test_hip_interface.py state what it expects of a function's parameters.
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <type_traits>

struct Address {
    template <class T> static constexpr bool accepts = std::is_pointer_v<T>;
};
template <int Bytes> struct Integer {
    template <class T>
    static constexpr bool accepts = (std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) == Bytes;
};
template <class Wanted> struct Exactly {
    template <class T> static constexpr bool accepts = std::is_same_v<T, Wanted>;
};
template <class Target> struct To {
    template <class T>
    static constexpr bool accepts = std::is_pointer_v<T> && Target::template accepts<std::remove_pointer_t<T>>;
};

template <class... Expected> struct Takes {
    template <class... Parameters> static constexpr bool check(hipError_t (*)(Parameters...)) {
        return sizeof(hipError_t) == sizeof(int) && (Expected::template accepts<Parameters> && ...);
    }
};
