import pytest

from waylab.models import _native


@pytest.fixture(params=["avx2", "portable"], scope="module")
def each_instruction_set(request):
    wanted = request.param == "avx2"
    if _native.use_avx2(wanted) != wanted:
        pytest.skip("this CPU has no AVX2")
    yield
    _native.use_avx2(True)
