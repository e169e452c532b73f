import pytest
from commands import write_picture


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Three pictures under `in`, in a fresh working folder."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.png", "one/b.png", "two/b.png"]):
        write_picture(tmp_path / "in" / name, seed)
    return tmp_path / "in"
