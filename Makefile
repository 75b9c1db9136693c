PYTHON ?= python3
# uv installs the locked versions. Where the machine lacks it, it gets a small environment of its own.
UV := $(or $(shell command -v uv),.uv/bin/uv)
# The tests start many processes, and each would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint exhaustive journey faults upgrades examples translations screenshots

demo: .venv/.ready
	@.venv/bin/evalsite demo $(if $(PORT),--port $(PORT))

test: .venv/.ready
	.venv/bin/pytest -q -n 3 --dist worksteal $(OPTIONS)

exhaustive: .venv/.ready
	.venv/bin/pytest -q -m exhaustive -n 3 --dist worksteal

# Naming the files spares each process from importing all the other tests.
journey: .venv/.ready
	.venv/bin/pytest -q -m browser -n 2 --dist loadgroup $$(grep -rl --include='test_*.py' mark.browser tests | sort)

faults: .venv/.ready
	.venv/bin/pytest -q -m faults -n 3 --dist worksteal tests/faults

upgrades: .venv/.ready
	.venv/bin/pytest -q -m upgrades -n 2 --dist worksteal

examples: .venv/.ready examples/.venv/.ready
	.venv/bin/pytest -q -m examples tests/examples

translations: .venv/.ready
	.venv/bin/evalsite makemessages --all --no-obsolete --no-wrap --add-location file --ignore tests --ignore benchmarks
	.venv/bin/evalsite compilemessages --ignore '.*'

screenshots: .venv/.ready
	.venv/bin/python -m docs.screenshots

lint: .venv/.ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings .venv/bin/python manage.py makemigrations --check --dry-run

.venv/.ready: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --compile-bytecode --python $(PYTHON)
	@touch $@

examples/.venv/.ready: examples/pyproject.toml examples/uv.lock | $(UV)
	$(UV) sync --frozen --project examples --python $(PYTHON)
	@touch $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
