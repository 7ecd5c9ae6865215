from types import SimpleNamespace

import pytest

from alula.core import progress


@pytest.mark.parametrize("show", [True, False])
def test_a_log_file_gets_a_line_now_and_then_with_the_time_left(monkeypatch, caplog, show):
    seconds = iter(range(1000))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    with caplog.at_level("INFO", "alula"), progress.Progress(show) as display:
        for frame in range(40):
            display.update("a.mp4", frame, 100, "frames")
    expected = ["a.mp4: 15 of 100 frames, about 0:01:25 left", "a.mp4: 30 of 100 frames, about 0:01:10 left"]
    assert caplog.messages == (expected if show else [])
