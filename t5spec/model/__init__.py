"""T5 in MLX, its caches, and the ops that it is made of."""
