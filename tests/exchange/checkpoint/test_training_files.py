"""What a training run does to its checkpoints: saves over them, and keeps its options in them."""

import argparse
import collections
import datetime
import decimal
import pathlib
import types
import uuid

import numpy as np
import pytest

from irloom.exchange.checkpoint.container import File
from irloom.runtime import CheckpointError, load_checkpoint

ZONE = datetime.timezone(datetime.timedelta(hours=2), "east")
VALUES = [
    argparse.Namespace(lr=0.1, out=pathlib.PurePosixPath("/runs/1"), inner=argparse.Namespace()),
    types.SimpleNamespace(epochs=[1, 2]),
    pathlib.Path("runs", "a b"),
    pathlib.PureWindowsPath("C:/runs"),
    datetime.datetime(2024, 3, 1, 12, 30, 5, 7, ZONE),
    datetime.datetime.now(datetime.UTC),
    {datetime.date(2024, 2, 29): datetime.time(23, 59)},
    datetime.timedelta(-1, 2, 3),
    decimal.Decimal("0.10"),
    uuid.UUID(int=7),
    range(1, 9, 2),
    np.datetime64("2024-03-01"),
    np.timedelta64(5, "10ms"),
]


def saved(writer, value, legacy, protocol=2):
    return writer.legacy(value, protocol) if legacy else writer.zip(writer.records(value, protocol))


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("protocol", [2, 5])
def test_the_standard_librarys_values_come_back_equal(writer, legacy, protocol):
    days = np.array(["2024-03-01", "NaT"], "datetime64[D]")
    losses = collections.deque([0.5, 0.25], 20)
    found = writer.load(saved(writer, [*VALUES, losses, days], legacy, protocol))
    assert found[:-1] == [*VALUES, [0.5, 0.25]]
    np.testing.assert_array_equal(found[-1], days, strict=True)
    assert not hasattr(found[2], "unlink")


def test_such_values_hold_nothing_but_data(writer):
    cycle = argparse.Namespace()
    cycle.me = cycle
    for value, cause in [
        (argparse.Namespace(act=print), "print"),
        (argparse.Namespace(kind=argparse.Namespace), "not data"),
        (cycle, "cycle"),
        (writer.Call("datetime.date", b"\x07\xe8\x02\xff"), "day"),
        (writer.Call("pathlib.PosixPath", 1), "in place of str"),
    ]:
        with pytest.raises(CheckpointError, match=cause):
            writer.round_trip(value)


@pytest.mark.parametrize("legacy", [False, True])
def test_weights_stay_when_the_file_is_saved_again(writer, legacy):
    ones, twos = (saved(writer, writer.tensor(np.full(1 << 19, k)), legacy) for k in (1, 2))
    found = writer.load(ones)
    writer.path.write_bytes(twos)
    assert (found == 1).all()


def test_a_file_that_is_saved_during_the_reading_is_refused(writer, monkeypatch):
    writer.path.write_bytes(data := saved(writer, writer.tensor([1]), legacy=True))
    read = File.array

    def save_and_read(*arguments):
        writer.path.write_bytes(data + b"more")
        return read(*arguments)

    monkeypatch.setattr(File, "array", save_and_read)
    with pytest.raises(CheckpointError, match="while it was being read"):
        load_checkpoint(writer.path)
