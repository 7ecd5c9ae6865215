"""The report replaces only a page that Alula wrote."""

import gzip
from pathlib import Path

import pytest

from alula.core.errors import AlulaError
from alula.core.ownership import MANIFEST
from alula.formats.run import Source
from alula.report import require_free_report, write_report

OLD_PAGE = gzip.decompress((Path(__file__).parent / "written_by_0.2.0.html.gz").read_bytes())


@pytest.fixture
def report(make_report):
    return make_report([Source(name="b.jpg", error="empty")], [])


def test_an_edited_page_or_a_strangers_is_kept(report):
    edited = [page.replace(b"<main>", b"<p>My notes</p><main>") for page in (report.read_bytes(), OLD_PAGE)]
    for content in (b"<h1>Thesis</h1>", *edited):
        report.write_bytes(content)
        for action in (require_free_report, write_report):
            with pytest.raises(AlulaError, match=r"report\.html.*would be replaced"):
                action(report.parent)
        assert report.read_bytes() == content


def test_a_page_of_0_2_0_or_one_copied_without_the_hidden_list_is_replaced(report):
    current = report.read_bytes()
    for content in (OLD_PAGE, OLD_PAGE.replace(b"\n", b"\r\n"), current.replace(b"b.jpg", b"c.jpg")):
        (report.parent / MANIFEST).unlink()
        report.write_bytes(content)
        assert write_report(report.parent).read_bytes() == current


def test_checking_a_new_folder_makes_nothing(tmp_path):
    require_free_report(tmp_path / "new")
    assert not list(tmp_path.iterdir())
