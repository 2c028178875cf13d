import io
from types import SimpleNamespace

import pyarrow as pa
import pytest
from pyarrow import fs

from huddle.experiment import storage


class Bucket(fs.FileSystemHandler):
    """An object store in memory: flat keys, no folders, and an object appears when its upload is closed."""

    def __init__(self):
        self.objects = {}

    def _below(self, path):
        return [key for key in list(self.objects) if key.startswith(path + "/")]

    def get_file_info(self, paths):
        def kind(path):
            if path in self.objects:
                return fs.FileType.File
            return fs.FileType.Directory if self._below(path) else fs.FileType.NotFound

        return [fs.FileInfo(path, kind(path)) for path in paths]

    def get_file_info_selector(self, selector):
        keys, base = self._below(selector.base_dir), selector.base_dir + "/"
        children = {base + key.removeprefix(base).partition("/")[0] for key in keys}
        return self.get_file_info(keys if selector.recursive else children)

    def open_input_stream(self, path):
        try:
            return pa.BufferReader(self.objects[path])
        except KeyError:
            raise FileNotFoundError(path) from None

    def open_output_stream(self, path, metadata):
        objects = self.objects

        class Upload(io.BytesIO):
            def close(self):
                objects[path] = self.getvalue()
                super().close()

        return pa.PythonFile(Upload(), mode="w")

    def delete_file(self, path):
        self.objects.pop(path, None)

    def delete_dir(self, path):
        for key in self._below(path):
            self.delete_file(key)

    def get_type_name(self):
        return "bucket"

    def normalize_path(self, path):
        return path

    def _impossible(self, *_arguments, **_options):
        raise NotImplementedError("A bucket cannot do this.")

    move = copy_file = open_append_stream = create_dir = _impossible
    open_input_file = delete_dir_contents = delete_root_dir_contents = _impossible


@pytest.fixture(params=["disk", "bucket"])
def location(request, tmp_path, monkeypatch):
    """Where a new run can go, once on each kind of storage."""
    if request.param == "disk":
        return str(tmp_path / "my runs" / "first")
    bucket = fs.PyFileSystem(Bucket())
    resolver = SimpleNamespace(from_uri=lambda uri: (bucket, uri.removeprefix("bucket://")))
    monkeypatch.setattr(storage, "FileSystem", resolver)
    return "bucket://results/first"
