// A libamdhip64 whose every function is a method in stand_in.py. All their arguments are integers or pointers.
extern "C" {

int PyGILState_Ensure();
void PyGILState_Release(int);
void* PyImport_ImportModule(const char*);
void* PyObject_CallMethod(void*, const char*, const char*, ...);
long PyLong_AsLong(void*);
void PyErr_Print();
[[noreturn]] void abort();

static long forward(const char* name, const long* arguments) {
    int state = PyGILState_Ensure();
    void* module = PyImport_ImportModule("tests.device.stand_in");
    void* result = module ? PyObject_CallMethod(module, "call", "sl", name, arguments) : nullptr;
    if (!result) PyErr_Print(), abort();
    long status = PyLong_AsLong(result);
    PyGILState_Release(state);
    return status;
}

#define FORWARD(name)                                                                                   \
    long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) { \
        long arguments[] = {a, b, c, d, e, f, g, h, i, j, k};                                           \
        return forward(#name, arguments);                                                               \
    }
FUNCTIONS
}
