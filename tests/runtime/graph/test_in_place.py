"""An update in place reaches the array that the caller holds, or is refused."""

import numpy as np
import pytest

DECODER = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def put(Cache: T.Buffer((3, 2)), at: T.int64):
        Cache[at, 1] = 5.0

    @R.function
    def main(at: R.Prim("int64"), cache: R.Tensor((3, 2), "float32")):
        new = R.call_tir_inplace(Module.put, (cache, at), [0], R.Tensor((3, 2), "float32"))
        return new

    @R.function
    def nested(at: R.Prim("int64"), cache: R.Tensor((3, 2), "float32")):
        new = Module.main(at, cache)
        return new

    @R.function(pure=False)
    def outside(cache: R.Tensor((3, 2), "float32")):
        R.call_packed("fill", cache, ty_args=R.Tuple())
        return R.tuple()
"""
CACHES = {
    "whole": lambda: np.zeros((3, 2), "float32"),
    "view": lambda: np.zeros((3, 4, 2), "float32")[:, 1],
    "transposed": lambda: np.zeros((2, 3), "float32").T,
}


@pytest.fixture
def decoder(make):
    return make(DECODER, externs={"fill": lambda cache: cache.fill(7)})


@pytest.mark.parametrize("form", CACHES)
def test_each_step_reaches_the_callers_cache(decoder, form):
    cache = CACHES[form]()
    assert decoder.main(0, cache) is cache
    decoder.nested(1, cache)
    decoder.main.bind({"cache": cache})(2)
    assert cache.tolist() == [[0, 5]] * 3
    decoder.outside(cache)
    assert (cache == 7).all()


@pytest.mark.parametrize("form", CACHES)
def test_a_cache_that_cannot_be_written_is_refused_at_the_update(decoder, form):
    cache = CACHES[form]()
    with pytest.raises(ValueError, match="bound weight"):
        decoder.nested.bind({"cache": cache})(0)
    cache.flags.writeable = False
    with pytest.raises(ValueError, match="read-only") as caught:
        decoder.main(0, cache)
    assert caught.value.span.text.startswith("R.call_tir_inplace")
    assert not cache.any()
