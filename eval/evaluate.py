"""The same as `t5spec eval`."""

from t5spec.__main__ import main

if __name__ == "__main__":
    main("eval")
