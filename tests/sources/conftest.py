import pytest

from bordercase.rows import predictions
from bordercase.sources import opening, sorting, stores
from bordercase.sources import parts as source


@pytest.fixture(autouse=True)
def _little_memory(monkeypatch):
    """A few thousand rows are then many pieces, chunks and runs."""
    monkeypatch.setattr(opening, "WHOLE_CELLS", 0)
    monkeypatch.setattr(stores, "PIECE_CELLS", 6000)
    monkeypatch.setattr(predictions, "CHUNK_CELLS", 1500)
    monkeypatch.setattr(source, "DECODED_CHUNKS", 2)
    monkeypatch.setattr(sorting, "RUN_BYTES", 6000)
    monkeypatch.setattr(sorting, "BLOCKS_PER_RUN", 6)
