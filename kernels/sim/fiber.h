// Switching stacks on x86-64. A suspended fiber is its stack pointer, with the callee-saved registers just above.
#pragma once

namespace tt_sim {

using Fiber = void*;

// Suspends the caller into `*from`, and resumes `to`.
__attribute__((naked, noinline)) static void switch_fiber(Fiber* from, Fiber to) {
    asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

// A fiber that will call `start`, which must not return. `top` is a multiple of 16.
inline Fiber new_fiber(char* top, void (*start)()) {
    void** stack = (void**)top;
    stack[-1] = nullptr;
    stack[-2] = (void*)start;
    return stack - 8;
}

}  // namespace tt_sim
