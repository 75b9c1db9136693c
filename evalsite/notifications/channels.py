"""Sending one notification: by e-mail, to Slack or Teams, or as signed JSON."""

import asyncio
import hmac
import html
import json
import re
import smtplib
import time
from base64 import b64decode, b64encode
from secrets import token_bytes
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils.translation import gettext_lazy as _
from yarl import URL

from evalsite.core.encryption import decrypted
from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.http.outbound import HttpAnswer, send
from evalsite.core.http.retry_after import seconds_to_wait
from evalsite.core.stored_messages import StoredMessage, numeral, stored
from evalsite.core.text import one_line, printable
from evalsite.notifications.models import Delivery, Destination, NotificationPayload, PayloadLine

TIMEOUT = 15
LONGEST_SUBJECT = 150
SECRET_PREFIX = "whsec_"
ZERO_WIDTH_SPACE = "\u200b"
OPEN_LINK = _("Open in Evalsite")
NO_MAIL_SERVER = stored(
    "delivery.no_mail_server", "This server sends no e-mail. Whoever runs it can set EVALSITE_EMAIL_URL."
)


class TryLater(CallFailed):
    def __init__(self, reason: StoredMessage, seconds: float | None) -> None:
        super().__init__(reason)
        self.seconds = seconds or 0


def transmit(delivery: Delivery) -> None:
    """Sends the delivery. Raises CallFailed if a retry may work, and ConfigurationError if it cannot."""
    destination, payload = delivery.destination, delivery.news
    if destination.kind == Destination.Kind.EMAIL:
        _mail(delivery)
    elif destination.kind == Destination.Kind.SLACK:
        _post(destination, json.dumps({"text": chat_text(payload), "unfurl_links": False}).encode(), {})
    elif destination.kind == Destination.Kind.TEAMS:
        _post(destination, json.dumps(teams_message(payload)).encode(), {})
    else:
        body = json.dumps(payload.as_json()).encode()
        _post(destination, body, signed(decrypted(destination.encrypted_secret), delivery.message_id.hex, body))


def chat_text(payload: NotificationPayload) -> str:
    """Escapes mentions and links: <…> for Slack, and also @name and [words](address) for Mattermost and Discord."""
    lines = [_inert_in_chat(payload.text)]
    for line in payload.lines:
        text = f"<{html.escape(line.url)}|{_inert_in_chat(line.text)}>" if line.url else _inert_in_chat(line.text)
        lines.append(f"\n*{text}*" if line.is_heading else f"• {text}")
    return "\n".join(filter(None, [*lines, payload.url]))


def _inert_in_chat(message: StoredMessage) -> str:
    text = html.escape(printable(str(message)), quote=False)
    return re.sub(r"@|\](?=\()", rf"\g<0>{ZERO_WIDTH_SPACE}", text)


def teams_message(payload: NotificationPayload) -> dict[str, Any]:
    """An Adaptive Card for a Teams workflow. The text is a TextRun because, unlike a TextBlock, it is not Markdown."""
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [_teams_block(line) for line in (PayloadLine(text=payload.text), *payload.lines)],
        "actions": [{"type": "Action.OpenUrl", "title": str(OPEN_LINK), "url": payload.url}] if payload.url else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _teams_block(line: PayloadLine) -> dict[str, Any]:
    # A TextRun still expands {{DATE(…)}}, and Teams gives <at> a meaning.
    text = re.sub(r"\{(?=\{)|<", rf"\g<0>{ZERO_WIDTH_SPACE}", printable(str(line.text)))
    run: dict[str, Any] = {"type": "TextRun", "text": text}
    if line.is_heading:
        run["weight"] = "Bolder"
    if line.url:
        run["selectAction"] = {"type": "Action.OpenUrl", "url": line.url}
    return {"type": "RichTextBlock", "inlines": [run]}


def new_secret() -> str:
    return SECRET_PREFIX + b64encode(token_bytes(32)).decode()


def signed(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    """The headers of Standard Webhooks, which has libraries that check them."""
    timestamp = str(int(time.time()))
    key = b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")).decode()
    return {"webhook-id": message_id, "webhook-timestamp": timestamp, "webhook-signature": f"v1,{signature}"}


def _post(destination: Destination, body: bytes, headers: dict[str, str]) -> None:
    url = decrypted(destination.encrypted_url)
    answer = asyncio.run(_send(url, body, {"Content-Type": "application/json", **headers}))
    if 200 <= answer.status < 300:
        return
    if 300 <= answer.status < 400:
        reason = stored("delivery.redirect", "The address redirects to another, which is not followed. Check it.")
        raise ConfigurationError(reason)
    # Slack names the cause in one word, such as channel_is_archived. Any other answer may quote the address.
    word = answer.text.strip()
    is_cause = re.fullmatch(r"[a-z]{2,15}(_[a-z]{2,15}){1,6}", word) and word not in url
    status = f"{answer.status} ({word})" if is_cause else answer.status
    reason = stored("delivery.http_error", "The answer had status %(status)s.", status=status)
    if answer.status >= 500 or answer.status in (408, 429):
        raise TryLater(reason, seconds_to_wait(answer.headers))
    raise ConfigurationError(reason)


async def _send(url: str, body: bytes, headers: dict[str, str]) -> HttpAnswer:
    try:
        async with asyncio.timeout(TIMEOUT):
            # As it was typed: an address may carry a signature over its own spelling.
            return await send("POST", URL(url, encoded=True), body, headers, settings.PRIVATE_HOSTS, 1)
    except TimeoutError:
        reason = stored("delivery.timeout", "No answer came within %(seconds)s s.", seconds=numeral(TIMEOUT))
        raise CallFailed(reason) from None


def _mail(delivery: Delivery) -> None:
    if not settings.SENDS_EMAIL:
        raise ConfigurationError(NO_MAIL_SERVER)
    destination, text = delivery.destination, printable(str(delivery.news.text))
    why = _(
        "An admin of the Evalsite workspace “%(workspace)s” has these notifications sent to you, and can stop them."
    ) % {"workspace": one_line(destination.workspace.name)}
    body = "\n\n".join(filter(None, [text, _mail_lines(delivery.news.lines), delivery.news.url, str(why)]))
    # A mail program would decode =?…?= into whatever it hides.
    subject = one_line(f"[Evalsite] {text}".replace("=?", "= ?"), LONGEST_SUBJECT)
    try:
        EmailMessage(subject, body, to=[delivery.recipient], headers={"Auto-Submitted": "auto-generated"}).send()
    except smtplib.SMTPRecipientsRefused as refusal:
        raise _refused(min(code for code, _words in refusal.recipients.values())) from None
    except smtplib.SMTPResponseException as refusal:
        raise _refused(refusal.smtp_code) from None
    except OSError:
        reason = stored("delivery.mail_unreachable", "The mail server could not be reached, or broke off.")
        raise CallFailed(reason) from None


def _mail_lines(lines: list[PayloadLine]) -> str:
    written = []
    for line in lines:
        text = printable(str(line.text))
        written.append(f"\n{text}" if line.is_heading else f"- {text}")
        written += [f"  {line.url}"] if line.url else []
    return "\n".join(written).strip()


def _refused(code: int) -> Exception:
    reason = stored("delivery.mail_refused", "The mail server refused it, with code %(code)s.", code=code)
    return ConfigurationError(reason) if code >= 500 else CallFailed(reason)
