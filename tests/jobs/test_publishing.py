"""The publishing protocol alone, with files that say which attempt wrote them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count

import pytest
from s3fs.errors import EREMOTEIO

from evensplit.errors import InputError
from evensplit.storage import manifest as manifests
from evensplit.storage import objects, publishing
from evensplit.storage.location import as_location
from evensplit.storage.manifest import Manifest, fingerprint_of, read_claims

PARTS = ("train", "test")
STEPS = ("write_whole", "bring", "remove", "remove_folder")
# On S3 a first version takes no step that a later one does not.
HISTORIES = pytest.mark.parametrize(
    ("store", "earlier"), [("disk", None), ("disk", "old"), ("s3", "old")], indirect=["store"]
)


class Killed(BaseException):
    pass


def publish(output, word, staged=lambda: None):
    fingerprints = {"input": word}
    if manifest := publishing.finished(output, fingerprint_of(fingerprints)):
        return manifest
    with publishing.attempting(output, fingerprint_of(fingerprints)) as attempt:
        names = [f"{number}-{attempt.token}" for number in range(2)]
        for part in PARTS:
            for name in names:
                with objects.open_to_write(attempt.staging / part / name) as sink:
                    sink.write(word.encode())
        files = [{"name": name, "rows": 1, "bytes": len(word)} for name in names]
        manifest = Manifest(
            attempt=attempt.name,
            fingerprints=fingerprints,
            parts=dict.fromkeys(PARTS, files),
            inputs={},
            record={},
            assignment={},
            fold_columns=[],
            format="parquet",
            schema="",
        )
        staged()
        return publishing.publish(attempt, manifest)


def standing(output):
    """The word of the finished output, whose folders must hold nothing else."""
    output.fs.invalidate_cache()
    if not output.fs.exists((output / "manifest.json").path):
        return None
    manifest = json.loads(output.fs.cat_file((output / "manifest.json").path))
    word = manifest["fingerprints"]["input"]
    for part in PARTS:
        paths = output.fs.find((output / part).path)
        assert [path.rpartition("/")[2] for path in paths] == [
            file["name"] for file in manifest["parts"][part]
        ]
        assert {output.fs.cat_file(path) for path in paths} == {word.encode()}
    return word


def before_step(patch, number, action, lasting=False, reads=False):
    """Run `action` before this thread's `number`th change to storage. Says whether it came."""
    steps, came, thread = count(), [], threading.current_thread()

    def wrap(function):
        def step(*arguments):
            mine = threading.current_thread() is thread
            if mine and (next(steps) == number or (lasting and came)):
                came.append(True)
                action()
            return function(*arguments)

        return step

    for name in STEPS:
        patch.setattr(objects, name, wrap(getattr(objects, name)))
    for name in ("names_in", "read_bytes") * reads:
        patch.setattr(manifests, name, wrap(getattr(manifests, name)))
    return came


def steps_on(store):
    """Every step on a disk, and every third on S3, where each takes many requests."""
    return count(0, 1 if store.is_local else 3)


def die():
    raise Killed


@HISTORIES
def test_a_retry_mends_a_death_at_any_step(store, earlier):
    for step in steps_on(store):
        output = store / f"out{step}"
        if earlier:
            publish(output, earlier)
        with pytest.MonkeyPatch.context() as patch:
            came = before_step(patch, step, die, lasting=True)
            try:
                publish(output, "new")
            except Killed:
                assert standing(output) in (earlier, None, "new")
        publish(output, "new")
        assert standing(output) == "new"
        assert len(read_claims(output)) == (2 if earlier else 1)
        if not came:
            break
    assert step > 4


@pytest.mark.parametrize("rival", ["mine", "other"])
@HISTORIES
def test_a_rival_that_runs_between_any_two_steps_mixes_nothing(store, earlier, rival):
    for step in steps_on(store):
        output = store / f"out{step}"
        if earlier:
            publish(output, earlier)

        def overtake(output=output):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(publish, output, rival).result()
            assert standing(output) == rival

        with pytest.MonkeyPatch.context() as patch:
            came = before_step(patch, step, overtake)
            try:
                assert publish(output, "mine").fingerprints == {"input": "mine"}
            except publishing.PublishingError:
                assert standing(output) == "other"
        assert standing(output) in ("mine", rival)
        assert read_claims(output)[-1].version <= 1 + bool(earlier) + (rival == "other")
        if not came:
            break


def test_a_twin_that_sweeps_between_any_two_reads_causes_no_crash(tmp_path):
    for step in count():
        output = as_location(tmp_path / f"out{step}")

        def finish_and_sweep(output=output):
            publishing.sweep(output, publish(output, "same").fingerprint)

        def overtake():
            with ThreadPoolExecutor(1) as pool:
                pool.submit(finish_and_sweep).result()

        with pytest.MonkeyPatch.context() as patch:
            came = before_step(patch, step, overtake, reads=True)
            with suppress(OSError):  # The job then looks for its twin's output.
                publish(output, "same")
        assert standing(output) == "same"
        if not came:
            break
    assert step > 10


@pytest.mark.parametrize("words", [["same"] * 4, ["a", "b", "c", "d"]])
def test_attempts_that_publish_in_the_same_instant(store, words):
    for round in range(12 if store.is_local else 2):
        output, barrier = store / f"out{round}", threading.Barrier(len(words), timeout=30)
        if round % 2:
            publish(output, "old")
        with ThreadPoolExecutor(len(words)) as pool:
            attempts = [pool.submit(publish, output, word, barrier.wait) for word in words]
        errors = [each.exception() for each in attempts if each.exception()]
        assert standing(output) in words
        # rclone keeps keys in folders, and may answer a race for one with an internal error.
        ours = [e for e in errors if getattr(e.__cause__, "errno", None) != EREMOTEIO]
        assert all(isinstance(error, publishing.PublishingError) for error in ours), repr(ours)
        assert len(errors) < len(set(words))


def test_a_claim_whose_files_were_swept_leaves_the_output_standing(tmp_path):
    output = as_location(tmp_path / "out")
    stands = publish(output, "old")
    files = [{"name": "gone", "rows": 1, "bytes": 3}]
    swept = replace(stands, attempt="swept", version=2, parts=dict.fromkeys(PARTS, files))
    objects.write_whole(output / publishing.CLAIMS / swept.claim_name, swept.to_bytes())
    assert publishing.finished(output, swept.fingerprint) is None
    assert standing(output) == "old"


def test_a_new_local_output_appears_whole(tmp_path):
    for step in count():
        output = as_location(tmp_path / f"out{step}")

        def look(output=output):
            assert not output.fs.exists(output.path) or standing(output) == "new"

        with pytest.MonkeyPatch.context() as patch:
            came = before_step(patch, step, look)
            publish(output, "new")
        if not came:
            break


def test_earlier_manifests_are_kept(store):
    for word in ("one", "two", "one"):
        publish(store, word)
    kept = [claim.fingerprints["input"] for claim in read_claims(store)]
    assert kept == ["one", "two", "one"]


def test_a_lost_file_is_not_passed_off_as_finished(store):
    first = publish(store, "word")
    store.fs.rm_file((store / "test" / first.parts["test"][0]["name"]).path)
    assert publish(store, "word").version == 2
    assert standing(store) == "word"


@pytest.mark.parametrize("name", ["train/mine.parquet", "test/deep/mine", "manifest.json"])
def test_a_foreign_file_in_the_way_is_refused_and_kept(store, name):
    objects.write_whole(store / name, b"{}")
    with pytest.raises(InputError, match="evensplit did not write"):
        publish(store, "word")
    assert objects.sizes_in(store) == {name: 2}


def test_foreign_files_beside_the_parts_outlive_every_version(store):
    names = ["notes.txt", "report.html", "verdict.json", "train/.hidden", "validation/mine"]
    for name in names:
        objects.write_whole(store / name, b"mine")
    publish(store, "one")
    second = publish(store, "two")
    assert [objects.read_bytes(store / name) for name in names] == [b"mine"] * len(names)
    assert objects.names_in(store / "train")[1:] == [f["name"] for f in second.parts["train"]]


def test_a_later_format_is_refused(store):
    objects.write_whole(store / "manifest.json", b'{"evensplit_format": 2}')
    with pytest.raises(InputError, match=r"has format 2.*up to 1. Upgrade evensplit"):
        publish(store, "word")


def test_sweeping_spares_a_live_attempt_at_other_work(store):
    fingerprint = publish(store, "word").fingerprint
    same = f"29990101T000000Z-{fingerprint[:16]}-{'0' * 12}"
    live = f"29990101T000000Z-{'f' * 16}-{'1' * 12}"
    old = f"20200101T000000Z-{'f' * 16}-{'2' * 12}"
    for name in (same, live, old, "other"):
        objects.write_whole(store / "_evensplit" / name / "file", b"")
    publishing.sweep(store, fingerprint)
    assert {same, live, old, "other"} & {*objects.names_in(store / "_evensplit")} == {live, "other"}
