"""`python -m blasmatrix`."""

import sys

from blasmatrix.cli import main

sys.exit(main())
