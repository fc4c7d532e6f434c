"""The entry point that `serve` gives to granian."""

from memoryreview import wsgi

# isort: split
from memoryreview.serving.front import Front

application = Front(wsgi.application)
