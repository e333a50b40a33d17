"""pdec leaves the garbage collector as it finds it."""

from threading import Lock
from unittest.mock import Mock

import pytest

import pdec
from tests.support.runs import ROD


@pytest.fixture
def collector(monkeypatch):
    """A stand-in, since the commands that other tests run have frozen the real one."""
    collector = Mock()
    monkeypatch.setattr("pdec.api.modes.gc", collector)
    monkeypatch.setattr("pdec.api.modes._FROZEN", Lock())
    return collector


def test_each_call_undoes_its_freeze_even_if_it_fails(collector):
    collector.get_freeze_count.return_value = 0
    with pytest.raises(pdec.InputError):
        pdec.train(ROD + "\nu(0) = =")
    pdec.train(ROD)
    assert [call[0] for call in collector.mock_calls] == ["get_freeze_count", "freeze", "unfreeze"] * 2


def test_a_programs_own_freeze_is_kept_and_counted_once(collector):
    collector.get_freeze_count.return_value = 1000
    pdec.train(pdec.compile(ROD))
    assert [call[0] for call in collector.mock_calls] == ["get_freeze_count"]
