"""Runs the command line as `python -m keras_gnl`."""

import sys

from keras_gnl.cli.main import main

sys.exit(main())
