"""Weights as the CPU kernels read them."""
