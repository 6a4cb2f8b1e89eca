"""The code that Numba compiles. Only the process that builds the kernel, and training, import it."""
