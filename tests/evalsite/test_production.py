"""The documented production settings, in a real server."""

import re

import requests

PRODUCTION = {"EVALSITE_URL": "https://evalsite.example.com", "OPENAI_API_KEY": "sk-unused"}


def test_the_deployment_check_is_clean(spawn):
    check = spawn("check", "--deploy", "--fail-level", "WARNING", **PRODUCTION)
    assert check.communicate(timeout=60) == ("System check identified no issues (0 silenced).\n", "")


def test_behind_a_proxy_cookies_are_secure_and_the_first_link_is_public(spawn):
    output = spawn("serve", "--port", 0, "--no-worker", **PRODUCTION).stdout
    site = re.search(r"http\S+(?=/)", output.readline())[0]
    path = re.search(r"https://evalsite.example.com(\S+)", output.readline())[1]

    def get(path, scheme):
        headers = {"Host": "evalsite.example.com", "X-Forwarded-Proto": scheme, "X-Forwarded-For": "203.0.113.9"}
        return requests.get(site + path, headers=headers, allow_redirects=False, timeout=60)

    page = get(path, "https")
    assert ("Make the first account" in page.text, "Secure" in page.headers["Set-Cookie"]) == (True, True)
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert get("/", "http").headers["Location"] == "https://evalsite.example.com/"
    assert get("/healthz", "http").status_code == 200
