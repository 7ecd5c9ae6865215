"""Tables and YAML as spreadsheets and editors leave them."""

import pytest
from numpy.testing import assert_array_equal

from alula.core.errors import AlulaError
from alula.core.skeleton import load_skeleton
from alula.formats import load_labels

CLEAN = "scorer,me,me,me,me\nbodyparts,beak,beak,tail,tail\ncoords,x,y,x,y\nv/a.png,1.5,2.25,,\nv/b.png,5,6,7.125,8\n"
SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace(",png", ".png"),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "title and note": f"Herons, May,,,\n\n{CLEAN}checked twice,,,,\n",
    "merged cells": CLEAN.replace("beak,beak,tail,tail", "beak,,tail,"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "case and spaces": CLEAN.replace("coords,x,y,x,y", "Coords, X, Y, X, Y"),
    "trimmed row": CLEAN.replace("2.25,,", "2.25"),
    "missing as text": CLEAN.replace("2.25,,", "2.25,NA,#N/A"),
    "Windows paths": CLEAN.replace("/", "\\"),
    "a row twice": CLEAN + "v/b.png,5,6,7.125,8\n",
}


@pytest.mark.parametrize("variant", SAME)
def test_a_table_reads_like_the_clean_one(tmp_path, variant):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.CSV").write_bytes(SAME[variant].encode())
    clean, saved = load_labels(tmp_path / "clean.csv"), load_labels(tmp_path / "saved.CSV")
    assert (saved.skeleton, saved.images) == (clean.skeleton, clean.images)
    assert_array_equal(saved.keypoints, clean.keypoints)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("1.5", '"1,234"').encode(), "line 4: a comma"),
        (CLEAN.replace("1.5", "1,5").encode().replace(b",,", b",3,4"), "line 4: has more cells"),
        (CLEAN.replace("7.125", "7-May").encode(), "line 5: .*7-May"),
        ((CLEAN + "v/b.png,0,0,0,0\n").encode(), "two different rows for v/b.png"),
        (CLEAN.replace("coords", "axes").encode(), "coords"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "saved.csv").write_bytes(content)
    with pytest.raises(AlulaError, match=rf"saved\.csv.*{cause}"):
        load_labels(tmp_path / "saved.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_skeleton_names_stay_as_typed(tmp_path, encoding):
    (tmp_path / "s.yaml").write_bytes("names: [no, 01, 2, é]\r\nedges:\r\n- [no, 01]\r\n".encode(encoding))
    skeleton = load_skeleton(tmp_path / "s.yaml")
    assert (skeleton.names, skeleton.edges) == (["no", "01", "2", "é"], [("no", "01")])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("names:\n\t- a\n", "line 2: .*not tabs"), ("names: [a]\nnames: [b]\n", "line 2: 'names' is given twice")],
)
def test_faulty_yaml_names_the_line(tmp_path, text, cause):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(AlulaError, match=cause):
        load_skeleton(tmp_path / "s.yaml")
