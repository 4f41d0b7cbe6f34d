"""A `sentence` follows its `strategy`, which makes each `attempt`, `retrying` a doubtful one."""
