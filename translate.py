"""The same as `t5spec translate`."""

import sys

from t5spec.cli import main

if __name__ == "__main__":
    sys.exit(main(["translate", *sys.argv[1:]]))
