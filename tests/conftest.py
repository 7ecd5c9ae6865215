from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Third-party samples, which are not part of the repository."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the third-party samples in ../shared/data")
    return path
