#!/usr/bin/env python
"""Django's own commands. The product's are under `memoryreview`."""

import os
import sys

from django.core.management import execute_from_command_line

from memoryreview.lib.errors import Misconfigured

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryreview.settings")
    try:
        execute_from_command_line(sys.argv)
    except Misconfigured as error:
        sys.exit(f"Error: {error}")
