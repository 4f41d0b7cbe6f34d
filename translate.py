"""The same as `t5spec translate`."""

from t5spec.__main__ import main

if __name__ == "__main__":
    main("translate")
