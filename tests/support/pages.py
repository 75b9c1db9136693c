"""Reads pages and submits their forms through Django's test client, with the values that a browser would send."""

import html
import math
import re
from collections import Counter
from functools import cached_property
from urllib.parse import urlsplit

from bs4 import BeautifulSoup
from django.http import HttpResponse
from django.test import Client
from django.urls import reverse
from selectolax.lexbor import LexborHTMLParser

INNERMOST_TEMPLATE = re.compile(r"<template>(?:[^<]++|<(?!/?template>))*+</template>")
TABLE_PART = re.compile(r"\s*<(tr|tbody|thead)\b")


class HtmlPage:
    def __init__(self, browser, response):
        self.browser, self.response, self.status = browser, response, response.status_code
        self.path = response.request["PATH_INFO"]
        self.address = response.wsgi_request.get_full_path()

    @cached_property
    def html(self):
        """The page in Beautiful Soup, without its <template> elements, which a browser does not display."""
        source, removed = self.response.content.decode(), 1
        while removed:
            source, removed = INNERMOST_TEMPLATE.subn("", source)
        return BeautifulSoup(source, "html.parser")

    @cached_property
    def _tree(self):
        """The page as a browser parses it, which takes a small part of Beautiful Soup's time."""
        source = self.response.content.decode()
        # Outside a table, a browser ignores the tags of the rows that htmx is about to put in one.
        tree = LexborHTMLParser(f"<table>{source}" if TABLE_PART.match(source) else source)
        for code in tree.css("script, style"):
            code.inner_html = ""
        return tree.root

    @property
    def text(self):
        return _words(self._tree)

    def texts(self, selector):
        # An element is found once for each selector in a list that it matches.
        return list(map(_words, {it.mem_id: it for it in self._tree.css(selector)}.values()))

    def follow(self, label):
        """Follows the link with this label, preferring the page's own to the sidebar's."""
        links = [*self._tree.css("main a"), *self._tree.css("a")]
        link = next(link for link in links if link.text().strip() == label)
        return self.browser.get(link.attrs["href"])

    def press(self, label, values=None, **headers):
        """Submits the form of the button with this label. `values` replace or add to what its fields hold."""
        button, form = self._button(label)
        action = button.attrs.get("formaction") or form.attrs.get("action") or self.address
        return self.browser.post(action, self.values(label) | (values or {}), Referer=self.path, **headers)

    def values(self, label):
        """Returns the form data that pressing the button with this label would post."""
        button, form = self._button(label)
        data = {button.attrs["name"]: [_value(button)]} if button.attrs.get("name") else {}
        for field in form.css("input[name]:not([type=submit]), select[name], textarea[name]"):
            data.setdefault(field.attrs["name"], []).extend(_submitted(field))
        return data

    def _button(self, label):
        buttons = self._tree.css("form button, button[form], input[type=submit]")
        form = button = next(button for button in buttons if (button.text().strip() or _value(button)) == label)
        while form and form.tag != "form":
            form = form.parent
        return button, form or self._tree.css_first(f"[id='{button.attrs['form']}']")


def _words(element):
    return " ".join(element.text(separator=" ").split())


def _value(element, default=""):
    return element.attributes.get("value", default) or ""


def _submitted(field):
    if field.tag == "textarea":
        return [_with_form_line_ends(field.text())]
    if field.tag == "select":
        return [_with_form_line_ends(_value(field.css_first("option[selected]") or field.css_first("option")))]
    if field.attrs.get("type") in ("checkbox", "radio"):
        return [_value(field, "on")] if "checked" in field.attrs else []
    return [re.sub(r"[\r\n]", "", _value(field))]


def _with_form_line_ends(text):
    return re.sub(r"\r\n|\r|\n", "\r\n", text)


class Browser:
    """Django's test client, signed in as `user`. It follows redirects and returns `HtmlPage`s."""

    def __init__(self, user=None):
        self.client = Client()
        if user:
            self.client.force_login(user)

    def open(self, name, *args, **query):
        return self.get(reverse(name, args=args, query=query))

    def get(self, path, **headers):
        return HtmlPage(self, self.client.get(path, follow=True, headers=headers))

    def download(self, name, *args, **query):
        return self.client.get(reverse(name, args=args, query=query)).getvalue()

    def poll(self, path, target=""):
        return self.get(path, **{"HX-Request": "true", "HX-Target": target})

    def post(self, path, data=None, **headers):
        return HtmlPage(self, self.client.post(path, data, follow=True, headers=headers))


def as_rows(field, rows):
    """Returns the form data of a rows field, as if the user had added these rows and filled them in."""
    data = {field: [f"{field}-{position}" for position in range(len(rows))]}
    for prefix, row in zip(data[field], rows, strict=True):
        for name, value in row.items():
            key = f"{prefix}-{name}"
            data |= as_rows(key, value) if isinstance(value, list) else {key: [] if value is False else value}
    return data


def one_address_per_view(addresses):
    """Keeps one of the addresses that differ only in ids. From Django admin it keeps only the scorecard editor."""
    ours = (address for address in addresses if not re.match(r"/admin/(?!scorecards/scorecard/)", address))
    return {_without_ids(address): address for address in ours}.values()


def _without_ids(address):
    return re.sub(r"/(\d+|[0-9a-f-]{8,})(?=/)", "", address.partition("?")[0])


def crawl_site(browser, leaving_out="^$", per_view=math.inf):
    """Follows every link from the home page, and returns the responses by address. It tries one query per path."""
    found, waiting, seen, visits = {}, ["/"], set(), Counter()
    while waiting:
        address = waiting.pop()
        place = urlsplit(address).path, "?" in address
        if place in seen or re.search(leaving_out, address) or visits[_without_ids(address), place[1]] >= per_view:
            continue
        seen.add(place)
        visits[_without_ids(address), place[1]] += 1
        response = browser.client.get(address)
        if response.streaming:
            response = HttpResponse(response.getvalue(), headers=response.headers)
            response.context, response.templates = None, []
        found[address] = response
        waiting += [html.unescape(link.decode()) for link in re.findall(rb'<a [^>]*?href="(/[^"#]*)', response.content)]
        if response.status_code == 302:
            waiting.append(response.url)
    return found
