"""Other programs' files of GEMM problems and kernels."""
