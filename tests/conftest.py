from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

# The same examples on every run, and no failure because the machine is busy.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of vendors' samples, CRDs and manifests that may stand beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("no ../shared folder with the vendors' samples")
    return SHARED
