"""The WSGI entry point. `serve` runs it behind the front in `rsgi`."""

import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

# A garbage collection that walks the loaded code and the recall index delays a request by tens of
# milliseconds. So collect less often, load everything now, and exclude it from collection.
gc.set_threshold(20_000)
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryreview.settings")
application = get_wsgi_application()
import_module(settings.ROOT_URLCONF)
gc.freeze()
