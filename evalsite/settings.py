import socket
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

from evalsite.config import environment
from evalsite.config.data_folder import data_folder, stored_key
from evalsite.core import translation

DATA_DIR = data_folder()
PACKAGE_DIR = Path(__file__).parent
# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

DEFAULT_MODEL = environment.text("EVALSITE_MODEL", environment.default_model())
MODEL_PROVIDER = environment.provider(DEFAULT_MODEL)
AGENT_MODEL = environment.text("EVALSITE_AGENT_MODEL", DEFAULT_MODEL)
CUSTOMER_MODEL = environment.text("EVALSITE_CUSTOMER_MODEL", DEFAULT_MODEL)
JUDGE_MODEL = environment.text("EVALSITE_JUDGE_MODEL", DEFAULT_MODEL)
WRITER_MODEL = environment.text("EVALSITE_WRITER_MODEL", CUSTOMER_MODEL)
OPERATOR_MODEL = environment.text("EVALSITE_OPERATOR_MODEL", DEFAULT_MODEL)
# Empty for the default, which is a local model.
EMBEDDING_MODEL = environment.text("EVALSITE_EMBEDDING_MODEL")
# The demo sets this for its workers.
PRACTICE_MODEL_URL = environment.text("EVALSITE_PRACTICE_MODEL_URL")
JUDGE_MAX_CHARACTERS = int(environment.number("EVALSITE_JUDGE_MAX_CHARACTERS", 400_000, 1000, 100_000_000))
CONCURRENCY = int(environment.number("EVALSITE_CONCURRENCY", 50, 1, 1000))
TURN_TIMEOUT = environment.number("EVALSITE_TURN_TIMEOUT", 40, 0.1, 3600)
PRIVATE_HOSTS = environment.items("EVALSITE_PRIVATE_HOSTS")
OUTBOUND_PROXY = environment.outbound_proxy()

DEBUG = False
SECRET_KEY = environment.text("EVALSITE_SECRET_KEY") or stored_key(DATA_DIR / "secret.key")
ENCRYPTION_KEY = environment.text("EVALSITE_ENCRYPTION_KEY") or stored_key(DATA_DIR / "encryption.key")
PUBLIC_URL = environment.public_url()
PUBLIC_HOSTS = environment.items("EVALSITE_ALLOWED_HOSTS")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", socket.gethostname(), *PUBLIC_HOSTS]
# Behind a proxy that ends TLS, the browser's origin is https while the request arrives as http.
CSRF_TRUSTED_ORIGINS = [f"https://{host}" for host in PUBLIC_HOSTS if host != "*"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS.append(PUBLIC_URL)
CSRF_FAILURE_VIEW = "evalsite.web.views.expired_form"
CONTENT_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

USES_HTTPS = PUBLIC_URL.startswith("https:")
TRUSTED_PROXY = environment.text("EVALSITE_TRUSTED_PROXY", "127.0.0.1" if PUBLIC_URL else "")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = USES_HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = USES_HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if USES_HTTPS else 0
SECURE_REDIRECT_EXEMPT = ["^healthz$", "^healthz/workers$"]

SENDS_EMAIL = bool(_mail := environment.mail_server())
globals().update(_mail)
DEFAULT_FROM_EMAIL = environment.text("EVALSITE_EMAIL_FROM")
EMAIL_TIMEOUT = 15

DATABASES = {"default": environment.database(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "evalsite",
    "evalsite.api",
    "evalsite.accounts",
    "evalsite.assistant",
    "evalsite.authoring",
    "evalsite.releases",
    "evalsite.reviews",
    "evalsite.notifications",
    "evalsite.inbox.assembly",
    "evalsite.inbox.helpdesks",
    "evalsite.article_sources",
    "evalsite.search_tests",
    "evalsite.mutation_tests",
    "evalsite.experiments",
    "evalsite.article_health",
    "evalsite.monitors",
    "evalsite.insights",
    "evalsite.topic_fixes",
    "evaluations",
    "usage",
    "evalsite.traces",
    "evalsite.inbox",
    "scorecards",
    "evalsite.flows.open_cases",
    "evalsite.flows.indexing",
    "evalsite.flows",
    "evalsite.knowledge",
    "evalsite.llm.calls",
    "evalsite.llm.providers",
    "evalsite.workspaces",
    "evalsite.jobs",
    "evalsite.admin_app.AdminApp",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "django_htmx",
    "django_q",
    "guardian",
    "template_partials",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "evalsite.api.errors.JsonErrorsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "evalsite.web.middleware.LanguageMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "evalsite.web.middleware.PageMiddleware",
    "evalsite.web.middleware.CurrentWorkspaceMiddleware",
]

ROOT_URLCONF = "evalsite.urls"
WSGI_APPLICATION = "evalsite.wsgi.application"
FORM_RENDERER = "evalsite.web.context_processors.FormRenderer"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "evalsite.web.context_processors.base_context",
            ],
            "builtins": [
                "django.templatetags.i18n",
                "template_partials.templatetags.partials",
                "evalsite.web.template_filters",
            ],
        },
    }
]

# Holds only the parts of live runs' pages, for a few seconds each.
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 90}}}

STATIC_URL = "/static/"
# Django Ninja has a copy of Swagger UI. Installing it as an app would load it in every process.
STATICFILES_DIRS = [ASSETS_DIR / "static", Path(str(distribution("django-ninja").locate_file("ninja/static")))]
WHITENOISE_USE_FINDERS = True

# A connector's form has several fields for each of its canned responses.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 50_000
DATA_UPLOAD_MAX_NUMBER_FILES = 2000
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 1024 * 1024

AUTH_USER_MODEL = "workspaces.User"
AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.ModelBackend", "guardian.backends.ObjectPermissionBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ANONYMOUS_USER_NAME = None
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
PASSWORD_RESET_TIMEOUT = 3600

OIDC = environment.sign_on_provider()
ACCOUNT_ADAPTER = "evalsite.accounts.single_sign_on.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
SOCIALACCOUNT_ADAPTER = "evalsite.accounts.single_sign_on.SocialAdapter"

LANGUAGE_CODE = translation.DEFAULT_LANGUAGE
LANGUAGES = list(translation.LANGUAGES.items())
LOCALE_PATHS = [PACKAGE_DIR / "locale"]
FORMAT_MODULE_PATH = "evalsite.formats"
TIME_ZONE = "UTC"
USE_TZ = True

LEASE_SECONDS = environment.number("EVALSITE_LEASE_SECONDS", 10, 1, 600)
# Each queue has this many worker processes to itself. "evalsite" is the default queue, for short scheduled tasks.
WORKER_SLOTS = {
    "runs": 3,
    "operator": 4,
    "imports": 1,
    "syncs": 1,
    "indexing": 1,
    "article_sources": 2,
    "article_tests": 2,
    "topics": 1,
    "judge_tests": 2,
    "deliveries": 2,
    "cleanup": 1,
    "evalsite": 1,
}
Q_CLUSTER = {
    "name": "evalsite",
    "orm": "default",
    "broker_class": "evalsite.jobs.queues.SlotBroker",
    "workers": sum(WORKER_SLOTS.values()),
    # A worker exits after each task, which frees its slot and its memory.
    "recycle": 1,
    "queue_limit": 1,
    "ack_failures": True,
    "max_attempts": 1,
    "save_limit": -1,
    "catch_up": False,
    "timeout": 6 * 3600,
    "retry": 7 * 3600,
    "log_level": "WARNING",
}

LOG_FORMAT = environment.choice("EVALSITE_LOG_FORMAT", "text", "json")
LOG_LEVEL = environment.choice("EVALSITE_LOG_LEVEL", "warning", "info").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": "evalsite.core.logs.TextLines"}, "json": {"()": "evalsite.core.logs.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # Only Evalsite's loggers: at this level HTTP libraries log URLs, and a webhook's URL is a secret.
        "evaluations": {"level": LOG_LEVEL},
        "evalsite.llm": {"level": LOG_LEVEL},
        # Without a handler, django-q2 adds one with a format of its own.
        "django-q": {"handlers": ["stderr"], "level": "WARNING", "propagate": False},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
