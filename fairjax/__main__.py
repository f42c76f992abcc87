"""`python -m fairjax`."""

import sys

from fairjax.cli import main

sys.exit(main())
