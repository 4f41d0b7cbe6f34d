"""The ops that training differentiates: in plain MLX, and as the kernels' primitives."""
