"""Django's settings. An operator changes them through the environment: see docs/reference/settings.md."""

import os
from datetime import timedelta
from pathlib import Path

from memoryreview.lib import environment, limits

_package = Path(__file__).resolve().parent
# A wheel carries templates/, static/ and docs/ inside the package; a checkout has them beside it.
ASSETS = _package if (_package / "templates").is_dir() else _package.parent

HOME = environment.home()
PUBLIC_URL = environment.public_url()
EMAIL_URL = os.environ.get("MEMORYREVIEW_EMAIL_URL", "")
EMAIL_FROM = os.environ.get("MEMORYREVIEW_EMAIL_FROM", "")
ALLOW_PRIVATE_ADDRESSES = os.environ.get("MEMORYREVIEW_ALLOW_PRIVATE_ADDRESSES", "").lower() in ("1", "true")
RATE_LIMIT = environment.rate_limit()
METRICS_TOKEN = os.environ.get("MEMORYREVIEW_METRICS_TOKEN", "").strip()
LOG_LEVEL = environment.one_of("MEMORYREVIEW_LOG_LEVEL", "warning", "info").upper()
SINGLE_SIGN_ON = environment.single_sign_on()

DEBUG = False
SECRET_KEY = environment.secret_key(HOME)
ALLOWED_HOSTS = environment.allowed_hosts(PUBLIC_URL)
DATABASES = {"default": environment.database(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "memoryreview.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "memoryreview",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "django_q",
    "ninja",
    "template_partials",
]

MIDDLEWARE = [
    "memoryreview.web.metrics.observe",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "memoryreview.web.middleware.page_headers",
    "memoryreview.web.middleware.DatabaseTrouble",
    "memoryreview.api.problems.problem_middleware",
    "memoryreview.web.middleware.Common",
    "memoryreview.web.middleware.api_shortcut",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "axes.middleware.AxesMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "memoryreview.web.pages.top_bar_context",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "template_partials.templatetags.partials",
                "memoryreview.web.tags",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "memoryreview.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"

# By name and address together: behind a proxy everyone shares one address, and must not share one lock.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "account/locked.html"
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False

# Cookies ignore ports, so Django's default names would clash with other apps on localhost.
SESSION_COOKIE_NAME = "memoryreview_session"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https://")
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]

Q_CLUSTER = {
    "name": "memoryreview",
    "orm": "default",
    # Two for replays, one each for a consolidation, an upload and second opinions, and one for the tick.
    "workers": 6,
    "queue_limit": 1,
    "poll": 0.5,
    "timeout": 300,
    # Job state lives in our own rows and a sweep finds lost work, so the broker never needs to redeliver.
    "retry": 24 * 60 * 60,
    "max_attempts": 1,
    "ack_failures": True,
    "save_limit": -1,
    "scheduler": False,
    "log_level": "WARNING",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"class": "memoryreview.lib.logs.Text"},
        "json": {"class": "memoryreview.lib.logs.Json"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": environment.one_of("MEMORYREVIEW_LOG_FORMAT", "text", "json"),
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A 4xx response is the caller's problem, so it is not logged.
    "loggers": {"django.request": {"level": "ERROR"}, "memoryreview": {"level": LOG_LEVEL}},
}
