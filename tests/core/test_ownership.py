import pytest

from alula.core.errors import AlulaError
from alula.core.files import file_digest
from alula.core.ownership import MANIFEST, OutputFolder


def test_its_own_file_is_replaced_and_removed_by_a_later_command(tmp_path):
    OutputFolder(tmp_path).write_text("plots/a.txt", "first")
    OutputFolder(tmp_path).write_text("plots/a.txt", "second")
    assert (tmp_path / "plots/a.txt").read_text() == "second"
    OutputFolder(tmp_path).remove(["plots/a.txt"])
    assert not (tmp_path / "plots/a.txt").exists()


@pytest.mark.parametrize(("ours_first", "cause"), [(False, "not written by Alula"), (True, "was changed")])
def test_a_users_file_or_edit_is_neither_replaced_nor_removed(tmp_path, ours_first, cause):
    if ours_first:
        OutputFolder(tmp_path).write_text("a.txt", "ours")
    (tmp_path / "a.txt").write_text("mine")
    with pytest.raises(AlulaError, match=cause):
        OutputFolder(tmp_path).write_text("a.txt", "new")
    OutputFolder(tmp_path).remove(["a.txt"])
    assert (tmp_path / "a.txt").read_text() == "mine"


def test_a_list_that_came_with_a_folder_cannot_reach_outside_it(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / MANIFEST).write_text(f"{file_digest(tmp_path / 'thesis.txt')}  ../thesis.txt\n")
    folder = OutputFolder(tmp_path / "out")
    folder.remove(folder.names)
    assert (tmp_path / "thesis.txt").exists()
