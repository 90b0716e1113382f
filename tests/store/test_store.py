import contextlib
import json
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import lowbench as lb
from helpers import COMMAND, calls, plugin, run
from lowbench.store import database, predictions
from lowbench.store.records import Definition


def query(sql):
    with contextlib.closing(sqlite3.connect("home/lowbench.db")) as db, db:
        return db.execute(sql).fetchall()


def test_the_views_read_in_plain_sqlite(tiny, blob):
    run(blob, plugin("enhancer", "black", "return image * 0"), plugin("enhancer", "faulty", "1 / 0"))
    run(blob, limit=1)
    assert query("SELECT name, images, ap50 FROM leaderboard") == [("blob", 6, 1), ("black+blob", 6, 0)]
    assert query("SELECT images, ap FROM slice_scores WHERE name = 'black+blob' AND slice = 'light=Low'") == [(3, 0)]
    by_class = "SELECT class, objects, ap FROM class_scores WHERE name = 'black+blob' AND slice = 'all'"
    assert {("People", 6, 0), ("Car", 0, None)} <= set(query(by_class))
    assert query("SELECT stage FROM stage_times WHERE name = 'black+blob'") == [("decode",), ("black",), ("blob",)]
    assert query("SELECT DISTINCT plugin FROM failures") == [("enhancer faulty",)]


def test_runs_are_named_by_id_prefix_or_name(tiny, blob):
    [result] = run(blob)
    assert lb.get_run(result.run) == lb.get_run(result.run[:4]) == lb.get_run("blob") == result
    for wrong in ("blub", "", "%", "' OR 1 --"):
        with pytest.raises(lb.LowbenchError, match="There is no run"):
            lb.get_run(wrong)
    run(blob, only_classes="People")
    with pytest.raises(lb.LowbenchError, match=f"(?s)fits 2 runs.*{result.run}"):
        lb.remove_runs("blob")


def test_removing_a_run_keeps_the_predictions_that_others_rest_on(tiny, blob):
    [limited], [whole] = run(blob, limit=2), run(blob)
    with pytest.raises(lb.LowbenchError):
        lb.remove_runs(whole.run, "absent")
    lb.remove_runs(whole.run)
    assert [result.run for result in lb.list_runs()] == [limited.run]
    assert len(json.loads(lb.export_run(limited.run))) == 2
    assert whole.run not in Path("home/leaderboard/index.html").read_text()
    calls()
    run(blob)
    assert calls() == {"blob": 4}


def test_a_run_outlives_its_control(tiny, blob):
    raw, enhanced = run(blob, plugin("enhancer", "e"))
    lb.remove_runs(raw.run)
    assert enhanced.run in lb.leaderboard().read_text()


def test_simultaneous_first_opens_all_succeed():
    processes = [subprocess.Popen([*COMMAND, "runs", "list"], stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6


def test_two_runs_at_once_agree(tiny, blob):
    command = [*COMMAND, "run", "-d", "tiny", "--plugin", blob, "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert first == second and len(lb.list_runs()) == 1


def test_a_newer_or_damaged_database_is_refused_and_left_alone():
    lb.list_runs()
    query("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('lowbench', '999_future')")
    with pytest.raises(lb.LowbenchError, match="newer lowbench"):
        lb.list_runs()
    Path("home/lowbench.db").write_text("not a database" * 99)
    with pytest.raises(lb.LowbenchError, match="not a database"):
        lb.list_runs()
    assert Path("home/lowbench.db").read_text() == "not a database" * 99


NUMBERS = st.one_of(st.floats(0, 1e6), st.floats(0, 4096, width=32))


@given(st.lists(st.lists(st.tuples(NUMBERS, NUMBERS, st.text(max_size=3)), max_size=4), min_size=1, max_size=3))
def test_predictions_come_back_exactly(images):
    outputs = [
        lb.Detections([[0, 0, size, size] for size, _, _ in rows], [row[1] for row in rows], [row[2] for row in rows])
        for rows in images
    ]
    with database.opened() as db:
        pipeline = predictions.pipeline_id(db, Definition([], repr(images), 0, "cpu", "float32"))
        rows = [
            predictions.Prediction(pipeline, str(index), predictions.Boxes.of(output), [1.0])
            for index, output in enumerate(outputs)
        ]
        predictions.save(db, reversed(rows), "machine")
        stored = predictions.load(db, pipeline, [row.image for row in rows])
    np.testing.assert_array_equal(stored.xywh, np.vstack([output.xyxy for output in outputs]))
    assert stored.score.tolist() == [row[1] for rows in images for row in rows]
    assert [stored.names[code] for code in stored.label] == [row[2] for rows in images for row in rows]
    assert stored.image.tolist() == [index for index, rows in enumerate(images) for _ in rows]
