"""The model in plain MLX: what GPUs run, and the reference for the tuned kernels."""
