"""
Kernels on a Dask cluster
=========================

A built kernel pickles as its IR, with its source text. So one that is defined in a script or a
notebook runs in worker processes, and an error raised there still shows the line at fault.
"""

import os

import numpy as np
from distributed import Client, LocalCluster

from irloom.runtime import build
from irloom.script import tirx as T


@T.prim_func
def decode(codes: T.handle, Table: T.Buffer((256,), "float32"), out: T.handle):
    n = T.int64()
    Codes = T.match_buffer(codes, (n,), "int32")
    Out = T.match_buffer(out, (n,), "float32")
    for i in range(n):
        Out[i] = Table[Codes[i]]


def decode_chunk(codes, kernel, table):
    out = np.empty(len(codes), "float32")
    kernel(codes, table, out)
    return out, os.getpid()


# %%
# Each worker builds the kernel again from its IR, for its own processor. Workers import the script
# that started them, so the cluster belongs under a test of ``__name__``.

if __name__ == "__main__":
    table = np.linspace(-1, 1, 256, dtype="float32")
    codes = np.random.default_rng(0).integers(0, 256, 100_000, dtype="int32")
    shared = {"kernel": build(decode), "table": table}

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        futures = client.map(decode_chunk, np.array_split(codes, 8), **shared)
        chunks, workers = zip(*client.gather(futures), strict=True)
        print("equal to NumPy:", np.array_equal(np.concatenate(chunks), table[codes]))
        print("ran in this process:", os.getpid() in workers)

        try:
            client.submit(decode_chunk, np.array([3, 300], "int32"), **shared).result()
        except IndexError as problem:
            print(f"IndexError: {problem}")
