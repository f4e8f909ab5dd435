"""A small writer of PyTorch's formats, so that the tests need no PyTorch."""

import io
import pickle
import struct
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest

from irloom.runtime import load_checkpoint


@dataclass
class Name:
    path: str


class Call:
    def __init__(self, path, *arguments, state=None):
        self.path, self.arguments, self.state = path, arguments, state


@dataclass
class Storage:
    data: np.ndarray
    kind: str = "FloatStorage"
    declared: int | None = None


class _Pickler(pickle._Pickler):
    """Writes names of modules that are not installed."""

    def __init__(self, file, protocol, legacy):
        super().__init__(file, protocol)
        self.legacy, self.storages = legacy, {}

    def persistent_id(self, value):
        if not isinstance(value, Storage):
            return None
        key, _ = self.storages.setdefault(id(value), (str(len(self.storages)), value))
        length = value.data.size if value.declared is None else value.declared
        view = (None,) if self.legacy else ()
        return ("storage", Name(f"torch.{value.kind}"), key, "cuda:0", length, *view)

    def save(self, value, save_persistent_id=True):
        if isinstance(value, Name):
            module, _, name = value.path.rpartition(".")
            self.write(pickle.GLOBAL + f"{module}\n{name}\n".encode())
        elif isinstance(value, Call) and id(value) not in self.memo:
            self.save(Name(value.path))
            self.save(value.arguments)
            self.write(pickle.REDUCE)
            self.memoize(value)
            if value.state is not None:
                self.save(value.state)
                self.write(pickle.BUILD)
        else:
            super().save(value, save_persistent_id)


class Writer:
    Name, Call, Storage = Name, Call, Storage

    def __init__(self, path):
        self.path = path

    @staticmethod
    def view(storage, offset, size, stride, *flags):
        hooks = Call("collections.OrderedDict")
        function = "torch._utils._rebuild_tensor_v2"
        return Call(function, storage, offset, size, stride, False, hooks, *flags)

    def tensor(self, values, dtype="float32", kind="FloatStorage", *flags):
        array = np.array(values, dtype)
        strides = tuple(step // array.itemsize for step in array.strides)
        return self.view(Storage(array, kind), 0, array.shape, strides, *flags)

    def indices(self, values):
        return self.tensor(values, "int64", "LongStorage")

    @staticmethod
    def untyped(array, dtype):
        storage = Storage(array.view(np.uint8), "storage.UntypedStorage")
        function = "torch._utils._rebuild_tensor_v3"
        return Call(function, storage, 0, array.shape, (1,), False, {}, Name(f"torch.{dtype}"))

    @staticmethod
    def sparse(layout, *parts):
        layout = Call("torch.serialization._get_layout", f"torch.sparse_{layout}")
        return Call("torch._utils._rebuild_sparse_tensor", layout, parts)

    @staticmethod
    def quantized(storage, size, stride, scheme, *parameters):
        parameters = (Name(f"torch.{scheme}"), *parameters)
        return Call(
            "torch._utils._rebuild_qtensor", storage, 0, size, stride, parameters, False, {}
        )

    @staticmethod
    def _pickle(value, protocol=2, legacy=False):
        stream = io.BytesIO()
        pickler = _Pickler(stream, protocol, legacy)
        pickler.dump(value)
        return stream.getvalue(), {key: storage.data for key, storage in pickler.storages.values()}

    def records(self, value, protocol=2):
        pickled, storages = self._pickle(value, protocol)
        data = {f"data/{key}": array.tobytes() for key, array in storages.items()}
        return {"data.pkl": pickled, **data, "version": b"3\n"}

    def zip(self, records, compression=zipfile.ZIP_STORED):
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name, data in records.items():
                archive.writestr(zipfile.ZipInfo(f"model/{name}"), data, compression)
        return stream.getvalue()

    def legacy(self, value, protocol=2, version=1001):
        pickled, storages = self._pickle(value, protocol, legacy=True)
        head = (0x1950A86A20F9469CFC6C, version, {"little_endian": True})
        parts = [pickle.dumps(part, protocol) for part in head]
        parts += [pickled, pickle.dumps(list(storages), protocol)]
        parts += [struct.pack("<q", array.size) + array.tobytes() for array in storages.values()]
        return b"".join(parts)

    def load(self, data, **options):
        self.path.unlink(missing_ok=True)  # An earlier result may map the old file.
        self.path.write_bytes(data)
        return load_checkpoint(self.path, **options)

    def round_trip(self, value, extra=None, **options):
        return self.load(self.zip(self.records(value) | (extra or {})), **options)


@pytest.fixture
def writer(tmp_path):
    return Writer(tmp_path / "model.pt")
