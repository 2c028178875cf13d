import gzip
import shutil
from pathlib import PurePosixPath

import pytest

from huddle.experiment.errors import InputError
from huddle.supervised.files import decode, list_files, read_files


def is_text(name):
    return name.suffix == ".txt"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "texts/more").mkdir(parents=True)
    for name in ("b.txt", "more/a.txt", "._b.txt", "table.csv"):
        (tmp_path / "texts" / name).write_text(name * 2000)
    return tmp_path / "texts"


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_an_archive_reads_as_its_folder_does_even_inside_another_folder(folder, tmp_path, kind):
    archive = tmp_path / shutil.make_archive(tmp_path / "download/texts", kind, folder)
    expected = [b"b.txt" * 2000, b"more/a.txt" * 2000]
    for path in (folder, archive, archive.parent):
        assert list(read_files(path, is_text).values()) == expected
        assert [name.name for name in list_files(path, is_text)] == ["b.txt", "a.txt"]
    with pytest.raises(InputError, match="once unpacked"):
        read_files(archive, is_text, max_bytes=25_000)
    archive.write_bytes(archive.read_bytes()[:150])
    with pytest.raises(InputError, match=r"Cannot read .*new copy"):
        read_files(archive, is_text)


def test_an_archive_beside_its_own_files_is_not_read_again(folder):
    shutil.move(shutil.make_archive(folder.parent / "copy", "zip", folder), folder)
    (folder / "c.txt.gz").write_bytes(gzip.compress(b"packed"))
    found = read_files(folder, is_text)
    assert [name.name for name in found] == ["b.txt", "c.txt", "a.txt"] and b"packed" in found.values()


def test_text_is_unicode_or_refused():
    name = PurePosixPath("a.txt")
    assert {decode("café\n".encode(kind), name) for kind in ("utf-8", "utf-8-sig", "utf-16")} == {"café\n"}
    with pytest.raises(InputError, match=r"a\.txt, line 2, is not UTF-8"):
        decode("one\ncafé\n".encode("cp1252"), name)
    for content in (b"%PDF-1.7\n\xe2\xe3", b"PK\x03\x04\x14\0\xe2", "café".encode("utf-16")[:-1]):
        with pytest.raises(InputError, match="damaged, or no plain text"):
            decode(content, name)
