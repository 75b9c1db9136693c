"""Reading settings from the environment, with a plain message for a value that cannot be used."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from gateway.addresses import checked_url
from gateway.provider import OPENAI_URL, Provider
from records.phrases import Refusal

SQLITE_PRAGMAS = {
    "journal_mode": "WAL",
    "synchronous": "NORMAL",
    # Erased text does not linger in the file's free pages.
    "secure_delete": "ON",
    # A search reads every row, which otherwise takes a system call each.
    "mmap_size": 2**30,
}


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def number(name: str, default: float, lowest: float, highest: float) -> float:
    try:
        value = float(text(name, str(default)))
    except ValueError:
        value = lowest - 1
    if not lowest <= value <= highest:
        raise ImproperlyConfigured(f"{name} must be a number from {lowest:g} to {highest:g}, not “{text(name)}”.")
    return value


def address(name: str) -> str:
    try:
        return checked_url(text(name)).rstrip("/") if text(name) else ""
    except Refusal as refusal:
        raise ImproperlyConfigured(f"{name}: {refusal}") from None


def public_url() -> str:
    if urlsplit(url := address("EVALSITE_URL")).path:
        raise ImproperlyConfigured("EVALSITE_URL must have no path, as in https://evalsite.example.com.")
    return url


def mail_server() -> dict[str, Any]:
    url = text("EVALSITE_EMAIL_URL")
    if url and not (url.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")) and text("EVALSITE_EMAIL_FROM")):
        raise ImproperlyConfigured(
            "EVALSITE_EMAIL_URL must start with smtp://, smtp+tls:// or smtp+ssl://, and needs EVALSITE_EMAIL_FROM."
        )
    return dict(environ.Env.email_url_config(url)) if url else {}


def sign_on_provider() -> dict[str, Any] | None:
    url, client_id = address("EVALSITE_OIDC_URL"), text("EVALSITE_OIDC_CLIENT_ID")
    if bool(url) != bool(client_id):
        raise ImproperlyConfigured("Single sign-on needs both EVALSITE_OIDC_URL and EVALSITE_OIDC_CLIENT_ID.")
    names = {"name": text("EVALSITE_OIDC_NAME") or urlsplit(url).hostname, "client_id": client_id}
    options = {"secret": text("EVALSITE_OIDC_SECRET"), "settings": {"server_url": url, "oauth_pkce_enabled": True}}
    return names | options if url else None


def provider() -> Provider | None:
    base_url, key = address("OPENAI_BASE_URL"), text("OPENAI_API_KEY")
    if not key.isascii() or not key.isprintable():
        raise ImproperlyConfigured("OPENAI_API_KEY holds a character that no key has. Paste it again.")
    return Provider(base_url or OPENAI_URL, key) if base_url or key else None


def choice(name: str, default: str, *others: str) -> str:
    if (value := text(name, default).lower()) not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be {' or '.join((default, *others))}.")
    return value


def database(folder: Path) -> dict[str, Any]:
    if url := text("DATABASE_URL"):
        if not url.startswith(("postgres://", "postgresql://")):
            raise ImproperlyConfigured("DATABASE_URL must start with postgresql://. Leave it unset to use SQLite.")
        return {**environ.Env.db_url_config(url), "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": folder / "evalsite.sqlite3",
        # Without IMMEDIATE, a transaction that reads and then writes fails at once when another process is writing.
        "OPTIONS": {
            "init_command": ";".join(f"PRAGMA {name}={value}" for name, value in SQLITE_PRAGMAS.items()),
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }
