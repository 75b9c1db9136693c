"""Reading settings from the environment, with a plain message for a value that cannot be used."""

import os
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

from gateway.addresses import checked_url
from gateway.provider import OPENAI_URL, Provider
from records.phrases import Refusal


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


def provider() -> Provider | None:
    base_url, key = text("OPENAI_BASE_URL"), text("OPENAI_API_KEY")
    if not key.isascii() or not key.isprintable():
        raise ImproperlyConfigured("OPENAI_API_KEY holds a character that no key has. Paste it again.")
    try:
        return Provider(checked_url(base_url or OPENAI_URL), key) if base_url or key else None
    except Refusal as refusal:
        raise ImproperlyConfigured(f"OPENAI_BASE_URL: {refusal}") from None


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
            # With secure_delete, erased text does not linger in the file's free pages.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON",
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }
