// Compiled after a kernel's source. Naming an entry instantiates it, if it is a template, and shows its symbol.
extern "C" {
__device__ const void* tt_entries[] = {TT_ENTRY_ADDRESSES};
}
