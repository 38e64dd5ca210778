import pytest

from search import device


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    """A folder that names the simulated backends, as an installed package would."""
    folder = tmp_path_factory.mktemp("registry")
    (about := folder / "simulated-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: simulated\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[blasmatrix.backends]\n"
        "planted = search.device:PlantedCublas\ntiled = search.device:TiledOpenblas\n"
        "matmul = search.device:PlantedCublasLt\n"
    )
    return folder, device.variables()


@pytest.fixture
def simulated(registry, monkeypatch):
    folder, variables = registry
    monkeypatch.syspath_prepend(folder)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
