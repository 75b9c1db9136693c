import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.evalsite.api.conftest import SUITE

GUIDE = (Path(__file__).parents[3] / "docs/guides/ci.md").read_text()


def test_the_documented_job_fails_only_on_a_regression(shop, api, worker, live_server, tmp_path):
    steps = yaml.safe_load(GUIDE.split("```yaml")[1].split("```")[0])["jobs"]["gate"]["steps"]
    script = "\n".join(step["run"] for step in steps if step.get("run", "").startswith("evalsite"))
    variables = {"EVALSITE_TOKEN": api.token, "SERVER": live_server.url, "GITHUB_STEP_SUMMARY": "summary"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"

    def job(suite):
        (tmp_path / "shop.yaml").write_text(suite)
        return subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=variables, timeout=100).returncode

    assert job(SUITE.replace("within 30", "within 60")) == 1
    assert "Devolução" in (tmp_path / "summary").read_text()
    assert job(SUITE.replace("Items", "All items")) == 0
