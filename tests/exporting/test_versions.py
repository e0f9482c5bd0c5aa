import itertools
import multiprocessing
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from keras_gnl.serving import Runtime, saved_model, versions
from keras_gnl.serving.versions import draft_version, find_versions, publish
from tests.disks import room_for
from tests.exporting import cases


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in found}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def add(base, text="new"):
    with draft_version(base) as draft:
        draft.mkdir()
        (draft / "file").write_text(text)
        return publish(draft)


def test_a_version_follows_the_highest_and_overwrites_nothing(tmp_path):
    for name in ("2", "009", "notes"):
        (tmp_path / name).mkdir()
    assert add(tmp_path) == tmp_path / "10"
    assert names(tmp_path) == ["009", "10", "2", "notes"]
    # A server may run as another user, so the draft's privacy must not stay.
    assert (tmp_path / "10").stat().st_mode == (tmp_path / "2").stat().st_mode


def test_a_number_taken_at_the_last_moment_is_passed_over(
    tmp_path, monkeypatch
):
    add(tmp_path, "first")
    stale = [{}]
    monkeypatch.setattr(
        versions,
        "find_versions",
        lambda base: stale.pop() if stale else find_versions(base),
    )
    assert add(tmp_path).name == "2"
    assert (tmp_path / "1/file").read_text() == "first"


@pytest.mark.slow
def test_two_exports_at_once_leave_two_whole_versions(tmp_path):
    base = tmp_path / "a [b]* 'é'"
    with ThreadPoolExecutor(2) as pool:
        folders = list(pool.map(cases.paper().forecaster.export, [base] * 2))
    assert names(base) == ["1", "2"]
    assert all("step" in Runtime(folder).signatures for folder in folders)


def export_until(line, case, base):
    """Exports, and dies on reaching the `line`th line that it runs."""
    lines, watched = (
        itertools.count(),
        {saved_model.__file__, versions.__file__},
    )

    def trace(frame, event, argument):
        if frame.f_code.co_filename not in watched:
            return None
        if event == "line" and next(lines) == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)
    case.forecaster.export(base)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.slow
def test_an_export_killed_at_any_point_leaves_only_whole_versions(
    tmp_path, monkeypatch
):
    case = cases.paper()
    whole = files(case.folder)
    # TensorFlow's threads don't survive a fork, so its files are copied.
    size = case.forecaster.predictor.state_size
    monkeypatch.setattr(saved_model.Predictor, "state_size", size)
    monkeypatch.setattr(saved_model, "_trace", lambda *_: (None, ["metadata"]))
    monkeypatch.setattr(
        saved_model.tf.saved_model,
        "save",
        lambda root, path, signatures: shutil.copytree(
            case.folder, path, ignore=shutil.ignore_patterns("assets.extra")
        ),
    )
    outcomes = []
    for line in itertools.count():
        base = tmp_path / f"line-{line}"
        base.mkdir()
        child = multiprocessing.get_context("fork").Process(
            target=export_until, args=(line, case, base), daemon=True
        )
        child.start()
        child.join(60)
        outcomes.append(list(find_versions(base)))
        for folder in find_versions(base).values():
            assert files(folder).keys() == whole.keys()
            assert all(files(folder).values())
        if child.exitcode != -signal.SIGKILL:
            break
    assert child.exitcode == 0 and line > 40
    assert outcomes[0] == [] and outcomes[-2] == outcomes[-1] == [1]


def test_an_export_to_a_full_disk_names_it_and_leaves_nothing(tmp_path):
    forecaster = cases.paper().forecaster
    with room_for(10), pytest.raises(OSError) as caught:
        forecaster.export(tmp_path)
    assert str(caught.value) == f"{tmp_path}: File too large."
    assert not names(tmp_path)


def test_a_version_or_a_bucket_is_no_base_path():
    case = cases.paper()
    with pytest.raises(ValueError, match="is itself a SavedModel"):
        case.forecaster.export(case.folder)
    with pytest.raises(ValueError, match="must be a local folder"):
        case.forecaster.export("gs://bucket/model")
