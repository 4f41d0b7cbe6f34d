"""Our own `.npz` files, and the cache that holds them."""
