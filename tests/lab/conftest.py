import pytest

from lab.client import Lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """This session's own lab. docs/lab.md shows what it can do."""
    running = Lab.start(tmp_path_factory.mktemp("lab"))
    yield running
    running.stop()


@pytest.fixture(autouse=True)
def _fresh_lab(request):
    """Each test finds the lab as it started. With `KEEP_LAB = True` a module's tests share what they set up."""
    if "lab" in request.fixturenames and not getattr(request.module, "KEEP_LAB", False):
        running = request.getfixturevalue("lab")
        yield
        running.reset()
    else:
        yield


@pytest.fixture(scope="module", autouse=True)
def _fresh_lab_after_module(request):
    running = request.getfixturevalue("lab") if getattr(request.module, "KEEP_LAB", False) else None
    yield
    if running:
        running.reset()
