// Switching stacks. A suspended fiber is its stack pointer, with the callee-saved registers just above.
#pragma once

namespace tt_sim {

using Fiber = void*;

// Suspends the caller into `*from`, and resumes `to`.
__attribute__((naked, noinline)) static void switch_fiber(Fiber* from, Fiber to) {
#ifdef __x86_64__
    asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
#else
    asm("stp x29, x30, [sp, #-160]!; stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]\n"
        "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]\n"
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]\n"
        "mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]\n"
        "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]; ldp x25, x26, [sp, #64]\n"
        "ldp x27, x28, [sp, #80]; ldp x29, x30, [sp], #160; ret");
#endif
}

// A fiber that will call `start`, which must not return. `top` is a multiple of 16.
inline Fiber new_fiber(char* top, void (*start)()) {
    void** stack = (void**)top;
#ifdef __x86_64__
    stack[-1] = nullptr;
    stack[-2] = (void*)start;
    return stack - 8;
#else
    stack[-20] = nullptr;
    stack[-19] = (void*)start;
    return stack - 20;
#endif
}

}  // namespace tt_sim
