import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture
def disc_model(tmp_path, monkeypatch):
    """The model that `predict_files` loads: one that finds coloured discs."""
    import discs

    model = discs.disc_model(tmp_path / "model")
    monkeypatch.setattr("alula.pipeline.predict.load", lambda *_, **__: model)
    return model
