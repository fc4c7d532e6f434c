"""The product's settings, on a scratch data folder. Set TEST_DATABASE_URL to test on PostgreSQL."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(20_000)
for name in [name for name in os.environ if name.startswith("MEMORYREVIEW_")]:
    del os.environ[name]
os.environ["MEMORYREVIEW_HOME"] = tempfile.mkdtemp(prefix="memoryreview-tests-")
os.environ["MEMORYREVIEW_DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
atexit.register(shutil.rmtree, os.environ["MEMORYREVIEW_HOME"], ignore_errors=True)

from memoryreview.settings import *  # noqa: E402, F403
from memoryreview.settings import ALLOWED_HOSTS, DATABASES, HOME  # noqa: E402

ALLOWED_HOSTS.append("testserver")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client would list every static file.
WHITENOISE_AUTOREFRESH = True
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, as in production: threads and the live server each open their own connection.
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
    DATABASES["default"]["CONN_MAX_AGE"] = 0
    DATABASES["default"]["OPTIONS"]["init_command"] += ";PRAGMA synchronous=OFF"
