"""Runs the demo's suite and serves a page with an installed wheel, away from the checkout."""

import json
import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

from evalsite.demo.practice_server import PracticeServer
from gateway.provider import PRACTICE_MODEL

EVALSITE = Path(sys.executable).with_name("evalsite")
SUITE = str(files("evalsite.demo") / "shop.yaml")
assert "site-packages" in SUITE

os.environ.update(EVALSITE_DATA_DIR="data", EVALSITE_MODEL=PRACTICE_MODEL, OPENAI_BASE_URL=PracticeServer().base_url)
subprocess.run([EVALSITE, "load", SUITE], check=True)
counts = json.loads(subprocess.check_output([EVALSITE, "run", "Shop assistant", "Refund requests", "--json"]))["counts"]
assert counts["passed"] == counts["total"] > 0, counts

with subprocess.Popen([EVALSITE, "serve", "--port", "0", "--no-worker"], stdout=subprocess.PIPE, text=True) as server:
    try:
        address = server.stdout.readline().split()[-1]
        page = urlopen(address).read().decode()
        assert "Sign in" in page
        assert b"--accent" in urlopen(address + re.search(r"static/\S+base\.css", page)[0]).read()
    finally:
        server.terminate()
print(f"The wheel passed {counts['passed']} simulations and served its pages.")
