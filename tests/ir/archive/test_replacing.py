"""A file that is replaced keeps all but its contents."""

import os
import shutil
import struct

import pytest

from irloom.ir.archive.files import replace_file


@pytest.fixture
def path(tmp_path):
    (tmp_path / "file").write_bytes(b"the old text")
    return tmp_path / "file"


def replace(path, **options):
    replace_file(str(path), lambda file: file.write(b"new"), **options)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except (AttributeError, OSError):
        pytest.skip(f"this file system has no {name}")


ENTRIES = [(1, 6, -1), (2, 6, 12345), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


@pytest.mark.parametrize(("name", "value"), [("user.tag", b"x"), ("system.posix_acl_access", ACL)])
def test_extended_attributes_stay(path, name, value):
    set_attribute(path, name, value)
    replace(path)
    assert (path.read_bytes(), os.getxattr(path, name)) == (b"new", value)


def test_the_folders_default_list_does_not_open_a_private_file(path):
    set_attribute(path.parent, "system.posix_acl_default", ACL)
    replace(path)
    assert "system.posix_acl_access" not in os.listxattr(path)


def test_hard_links_stay_one_file(path):
    os.link(path, other := path.with_name("other"))
    replace(path)
    assert (other.read_bytes(), other.samefile(path)) == (b"new", True)
    assert sorted(os.listdir(path.parent)) == ["file", "other"]


def test_a_failure_while_a_linked_file_is_written_puts_the_old_text_back(path, monkeypatch):
    os.link(path, path.with_name("other"))

    def fail_once(source, target):
        monkeypatch.undo()
        target.write(b"ne")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", fail_once)
    with pytest.raises(OSError, match="No space"):
        replace(path)
    assert path.read_bytes() == b"the old text"


def test_a_file_that_has_changed_is_not_written(path):
    with pytest.raises(OSError, match="changed meanwhile"):
        replace(path, expected=b"the text that was read")
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"the old text", ["file"])
