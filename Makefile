# Each target creates .venv and installs what it needs. `make test PYTHON=python3.13` picks the Python.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
SOURCE := __init__.py __main__.py ir parser runtime exchange capture script tools

.PHONY: install demo test test-windows lint docs bench clean

# Many tests start a new Python, so the package is compiled once, even where bytecode is not written.
install: .venv/group-test .venv/group-docs .venv/group-lint
	$(BIN)/python -m compileall -q $(SOURCE)

demo: .venv/extras
	$(BIN)/python examples/plot_tour.py

test: .venv/group-test .venv/group-docs
	$(BIN)/pytest $(ARGS)

# On Windows' CPython, under Wine. It needs `wine` and `micromamba`.
test-windows:
	PYTHON=$(PYTHON) bash .ci/windows $(ARGS)

# mypy takes a package's name from its folder, so it runs on a link called irloom.
lint: .venv/group-lint .venv/group-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	folder=$$(mktemp -d) && ln -s "$(CURDIR)" "$$folder/irloom" && cd "$$folder" && \
	$(BIN)/mypy --strict --config-file irloom/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" \
		$(addprefix irloom/,$(SOURCE)); status=$$?; rm -r "$$folder"; exit $$status

docs: .venv/group-docs
	PATH="$(BIN):$$PATH" $(BIN)/sphinx-build -q -W --keep-going docs docs/_build/html

bench: .venv/group-bench
	for name in $(or $(ONLY),parsing printing decorating scaling limits archive kernels threads graphs jit checkpoint editing tvm_library); do \
		$(BIN)/python benchmarks/$$name.py || exit 1; done

clean:
	rm -rf .venv build dist *.egg-info docs/_build docs/gallery .mypy_cache .pytest_cache .ruff_cache

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --editable .
	touch $@

# These have no wheels for some Pythons and platforms. Without them, their tests skip.
.venv/extras: .venv/base
	$(INSTALL) --only-binary llvmlite --editable ".[llvm]" || echo "going on without llvmlite"
	touch $@

.venv/tvm: .venv/extras
	$(INSTALL) --only-binary apache-tvm,apache-tvm-ffi --editable ".[tvm]" || echo "going on without TVM"
	touch $@

.venv/group-%: .venv/tvm
	$(INSTALL) --group $*
	touch $@
