// Compiled after a kernel's source, to tell the simulator how to call the functions listed in TT_SIM_ENTRIES.
#include <hip/detail/entries.h>
#include <sim/abi.h>

namespace tt_sim {

template <auto Kernel, class Signature = decltype(Kernel)> struct Caller;

template <auto Kernel, bool NoExcept, class... Arguments>
struct Caller<Kernel, void (*)(Arguments...) noexcept(NoExcept)> {
    template <class, int... Index> struct Unpack {
        static void call(void** arguments) { Kernel(*(Arguments*)arguments[Index]...); }
    };
    static constexpr int bytes[] = {sizeof(Arguments)..., 0};
    static constexpr Entry entry = {__make_integer_seq<Unpack, int, sizeof...(Arguments)>::call, sizeof...(Arguments),
                                    bytes};
};

template <auto... Kernels> constexpr Entry entries[] = {Caller<Kernels>::entry...};

}  // namespace tt_sim

#pragma GCC visibility push(default)
extern "C" {
const tt_sim::Entry* tt_sim_entries = tt_sim::entries<TT_SIM_ENTRIES>;

// The linker gives this address to every `extern __shared__` array. What a launch does not ask for must stay untouched.
thread_local char tt_sim_dynamic_lds[TT_SHARED_BYTES + 4096] __attribute__((aligned(1024)));
char* tt_sim_lds() { return tt_sim_dynamic_lds; }
}
#pragma GCC visibility pop

#include <sim/conversions.h>
