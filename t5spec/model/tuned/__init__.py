"""The model on the C++ kernels under `kernels/`, for Linux CPUs."""
