"""Other programs' files of attention problems and kernels."""
