"""A long job in turns, against a real Redis."""

from contextlib import suppress

from lookalike.storage.collections import ensure_collection
from lookalike.storage.ledger import Lease, Work
from lookalike.storage.work import turns
from lookalike.storage.work.turns import Stage, Turn


def test_each_step_takes_effect_once_through_short_turns_waits_and_crashes(
    store, collection, monkeypatch
):
    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    stored, begun, crashes = ensure_collection(store, collection), [], {"b1"}
    log, waits = stored.key("waiting") + ":test", [0.1]
    # A lease on no item, so that the stack's own workers do not compete for it.
    lease = Lease(stored.lane(Work.TIDY), [], "", 1)

    def counting(name):
        def run(turn):
            for number in range(int(turn.position or 0), 3):
                begun.append(step := f"{name}{number}")
                if step in crashes:
                    crashes.remove(step)
                    raise ZeroDivisionError
                if step == "a2" and waits:
                    turn.wait(waits.pop())
                turn.advance(str(number + 1), lambda tx, step=step: tx.do("RPUSH", log, step))

        return Stage("", run)

    for _ in range(9):
        assert "end" not in store.redis("LRANGE", log, 0, -1)
        with suppress(ZeroDivisionError):
            stages = [counting("a"), counting("b")]
            Turn(stored, lease).take(stages, lambda tx: tx.do("RPUSH", log, "end"))
    assert store.redis("LRANGE", log, 0, -1) == ["a0", "a1", "a2", "b0", "b1", "b2", "end"]
    assert begun == ["a0", "a1", "a2", "a2", "b0", "b1", "b1", "b2"]
    assert not store.redis("EXISTS", stored.key("cursors"))
    store.redis("DEL", log)
