import math

import keras
import numpy as np
import pytest

import keras_gnl
from keras_gnl.cli.main import main
from keras_gnl.forecaster import Forecaster
from keras_gnl.models import MODELS
from keras_gnl.training import checkpoints
from keras_gnl.training.checkpoints import read_state, write_state
from keras_gnl.training.data import TrainingData
from keras_gnl.training.trainer import Trainer
from tests.tables import driven, fit
from tests.tiny_model import Tiny

TABLE = driven(200)
TINY = {"model": "tiny", "window": 2, "method": "apg"}


class Kill(keras.callbacks.Callback):
    """Notes each loss, and ends the fit abruptly after some steps."""

    def __init__(self, after=math.inf):
        super().__init__()
        self.after, self.losses, self.checks = after, [], []

    def on_train_batch_end(self, batch, logs):
        if len(self.losses) == self.after:
            raise SystemExit
        self.losses.append(logs["loss"])

    def on_epoch_end(self, epoch, logs):
        self.checks.append((epoch, logs["loss"], logs["val_loss"]))


@pytest.fixture(autouse=True)
def short_fits(monkeypatch):
    monkeypatch.setitem(MODELS, "tiny", Tiny)
    monkeypatch.setattr(Trainer, "num_steps", lambda trainer: 30)
    monkeypatch.setattr(checkpoints, "MIN_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "WRITING_SHARE", math.inf)


def killed(folder, after=7, settings=TINY, **arguments):
    with pytest.raises(SystemExit):
        fit(
            TABLE,
            settings=settings,
            callbacks=[kill := Kill(after)],
            checkpoint=folder,
            **arguments,
        )
    return kill, next(folder.glob("checkpoint-*/state.npz"), None)


def resumed(folder, table=TABLE, settings=TINY, **arguments):
    arguments |= {"callbacks": [seen := Kill()], "checkpoint": folder}
    return seen, fit(table, settings=settings, **arguments)


@pytest.mark.parametrize(
    ("settings", "after"),
    [({"window": 4}, 10), (TINY, 0), (TINY, 6), (TINY, 7)],
)
@pytest.mark.slow
def test_a_resumed_fit_equals_an_unbroken_one(
    tmp_path, monkeypatch, settings, after
):
    whole, expected = resumed(None, settings=settings)
    first, _ = killed(tmp_path, after, settings)
    monkeypatch.delattr(TrainingData, "prepared_model")
    second, found = resumed(tmp_path, settings=settings)
    assert first.losses + second.losses == whole.losses
    assert first.checks + second.checks == whole.checks
    assert found.predict(TABLE).equals(expected.predict(TABLE))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "other", [{"table": TABLE + 1}, {"settings": {**TINY, "beta": 0.1}}]
)
def test_another_fit_neither_reads_nor_removes_it(tmp_path, other):
    _, file = killed(tmp_path, 29)
    with pytest.warns(UserWarning, match="starts afresh"):
        seen, _ = resumed(tmp_path, **other)
    assert seen.checks[0][0] == 0 and file.exists()


def test_the_time_before_the_kill_counts(tmp_path):
    _, file = killed(tmp_path, max_minutes=10)
    write_state(file, {**read_state(file), "seconds": 600})
    seen, _ = resumed(tmp_path, max_minutes=10)
    assert len(seen.losses) == 2


def test_a_short_fit_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "MIN_SECONDS", 1000)
    assert killed(tmp_path)[1] is None


def test_a_bad_checkpoint_is_refused(tmp_path):
    _, file = killed(tmp_path)
    whole = file.read_bytes()
    for spoil in [
        lambda: file.write_bytes(whole[:-99]),
        lambda: file.write_bytes(b""),
        lambda: np.savez(file, json=np.array({}, object)),
    ]:
        spoil()
        with pytest.raises(ValueError, match="damaged.*Delete"):
            resumed(tmp_path)


def test_another_version_does_not_pick_it_up(tmp_path, monkeypatch):
    killed(tmp_path, 29)
    monkeypatch.setattr(keras_gnl, "__version__", "99.0")
    with pytest.warns(UserWarning, match="another version"):
        seen, _ = resumed(tmp_path)
    assert seen.checks[0][0] == 0


@pytest.mark.slow
def test_the_command_keeps_it_until_the_model_is_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv")
    words = ["fit", "table.csv", "--out", "out", "--model", "gcn"]
    with monkeypatch.context() as patch:
        patch.setattr(Forecaster, "save", lambda *_: tmp_path.read_text())
        assert main(words) == 2
    monkeypatch.delattr(TrainingData, "prepared_model")
    assert main(words) == 0
    assert not list(tmp_path.glob("out/checkpoint*"))
