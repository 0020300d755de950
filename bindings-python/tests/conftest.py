import pytest
from servers import KINDS, REVISIONS, Rig


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(autouse=True)
def no_outside_store(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("ARGWALL_STORE", raising=False)


@pytest.fixture(params=[(kind, revision) for kind in KINDS for revision in REVISIONS], ids="-".join)
def rig(request: pytest.FixtureRequest) -> Rig:
    return Rig(*request.param)
