import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import s3fs

import evensplit as es
from evensplit.engine.cluster import open_runner
from evensplit.engine.runner import Runner
from evensplit.storage import parquet
from evensplit.storage.files import SourceChanged, SourceFile
from evensplit.storage.location import Location, as_location
from evensplit.storage.schemas import row_labels
from evensplit.storage.sources import Source, list_source, open_source
from tests.servers import free_port
from tests.storage.reading import read


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def all_columns(partition):
    return partition.read(partition.schema.names)


def test_pandas_types_come_back_unchanged(tmp_path):
    frame = pd.DataFrame(
        {
            "small": np.int8([1, 2, 3]),
            "nullable": pd.array([2**62 + 1, None, 3], "Int64"),
            "grade": pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True),
            "when": pd.date_range("2024", periods=3, tz="Europe/Oslo"),
            "price": [Decimal("1.10"), None, Decimal("2.00")],
            "a.b": [[1.0], [2.0], [3.0]],
        },
        index=[7, 3, 5],
    )
    frame.to_parquet(tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet")
    assert row_labels(table.column_names) == ["__index_level_0__"]
    pd.testing.assert_frame_equal(table.to_pandas(), frame)


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 16, 2), pd.Index([5, 1, 9])])
def test_a_named_index_becomes_a_column(tmp_path, index):
    frame = pd.DataFrame({"x": [1, 2, 3]}, index.rename("id"))
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=2)
    assert read(tmp_path).to_pandas().to_dict("list") == {"x": [1, 2, 3], "id": list(index)}


@pytest.mark.parametrize("seed", range(8))
def test_any_layout_gives_every_row_once_in_bounded_partitions(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(parquet, "PARTITION_ROWS", 40)
    rng = np.random.default_rng(seed)
    for at, rows in enumerate(np.split(np.arange(1000), np.sort(rng.integers(0, 1000, 11)))):
        size = int(rng.choice([3, 30, 1000]))
        write(tmp_path / f"part-{at}.parquet", {"n": rows, "m": -rows}, row_group_size=size)
    with open_source(list_source(as_location(tmp_path)), Runner()) as table:
        parts = [each.read(["m", "n"]) for each in table.partitions]
        assert [each.read([]).num_rows for each in table.partitions] == list(map(len, parts))
    assert pa.concat_tables(parts)["n"].to_pylist() == list(range(1000))
    assert max(map(len, parts)) <= 80


def test_slices_of_a_row_group_keep_nested_and_dotted_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PARTITION_ROWS", 40)
    columns = {
        "a": [{"b": n, "c": [n] * (n % 3)} for n in range(333)],
        "a.b": [None if n % 7 else -n for n in range(333)],
        "word": pa.array([f"w{n % 5}" for n in range(333)]).dictionary_encode(),
    }
    write(tmp_path / "t.parquet", columns)
    assert read(tmp_path).to_pydict() == pa.table(columns).to_pydict()


def test_tiny_files_share_a_partition_and_other_files_are_skipped(tmp_path):
    for at in range(20):
        write(tmp_path / f"{at}.parquet", {"n": [at]})
    write(tmp_path / "empty.parquet", {"other": pa.array([], pa.string())})
    write(tmp_path / "_temporary" / "0.parquet", {"n": [99]})
    for name in ("_SUCCESS", ".0.parquet.crc", "README.md"):
        (tmp_path / name).touch()
    with open_source(list_source(as_location(tmp_path)), Runner()) as table:
        (partition,) = table.partitions
        assert partition.read(["n"])["n"].to_pylist() == list(range(20))


def test_hive_keys_and_patterns(tmp_path):
    write(tmp_path / "year=2023" / "shop=007" / "a", {"x": [1]})
    write(tmp_path / "year=2024" / "shop=a%2Fb" / "a", {"x": [2]})
    write(tmp_path / "year=2024" / "shop=__HIVE_DEFAULT_PARTITION__" / "a", {"x": [3]})
    expected = {"x": [1, 3, 2], "year": [2023, 2024, 2024], "shop": ["007", None, "a/b"]}
    assert read(tmp_path).to_pydict() == read(tmp_path / "year=*").to_pydict() == expected
    assert read(tmp_path / "*" / "shop=0*" / "a")["x"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("one", "other", "type"),
    [
        (pa.nulls(1), pa.array(["a"]), pa.string()),
        (pa.array([None], pa.float64()), pa.array(["a"]), pa.string()),
        (pa.array(["a"]), pa.array(["b"], pa.large_string()), pa.large_string()),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"]), pa.string()),
        (pa.array([1], pa.int8()), pa.array([2**40]), pa.int64()),
        (pa.array([[]]), pa.array([[0.5]]), pa.large_list(pa.float64())),
    ],
)
def test_schemas_are_unified_where_nothing_is_lost(tmp_path, one, other, type):
    write(tmp_path / "a.parquet", {"x": one, "n": [1]})
    write(tmp_path / "b.parquet", {"n": [2], "x": other})
    table = read(tmp_path)
    assert table.to_pydict() == {"x": one.to_pylist() + other.to_pylist(), "n": [1, 2]}
    assert table["x"].type == type


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [0.5]}, r"'x' is int64 in .*a\.parquet, but double in .*b\.parquet"),
        ({"x": ["1"]}, r"'x' is int64 in .*a\.parquet, but string in .*b\.parquet"),
        ({"x": [1], "y": [1]}, r"a\.parquet lacks 'y', which .*b\.parquet has"),
    ],
)
def test_other_differences_are_refused(tmp_path, columns, message):
    write(tmp_path / "a.parquet", {"x": [1]})
    write(tmp_path / "b.parquet", columns)
    with pytest.raises(es.InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-20], lambda b: b"", lambda b: b[:4] + b"\xff" * 60 + b[64:]]
)
def test_a_damaged_file_is_refused_by_name(tmp_path, damage):
    write(tmp_path / "a.parquet", {"x": range(100)})
    path = write(tmp_path / "b.parquet", {"x": range(100)})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(es.InputError, match=r"b\.parquet is cut short, damaged"):
        read(tmp_path)


def test_what_is_not_a_table(tmp_path):
    with pytest.raises(FileNotFoundError, match="no files at"):
        read(tmp_path / "absent")
    with pytest.raises(es.InputError, match="has no rows"):
        read(write(tmp_path / "a.parquet", {"x": pa.array([], pa.int8())}))
    with pytest.raises(es.InputError, match=r"is Parquet\. Leave out 'decimal'"):
        read(tmp_path, decimal=",")
    for name, message in ("b.xlsx", "not a Parquet, CSV"), ("b.csv", "both Parquet"):
        (tmp_path / name).write_text("x")
        with pytest.raises(es.InputError, match=message):
            read(tmp_path / name if name == "b.xlsx" else tmp_path)


def test_a_change_is_noticed_and_worth_a_retry(tmp_path):
    path = write(tmp_path / "a.parquet", {"x": [1, 2]})
    source = list_source(as_location(tmp_path))
    source.ensure_unchanged()
    assert list_source(source.location).fingerprint == source.fingerprint
    with pytest.raises(SourceChanged, match=r"a\.parquet"), open_source(source, Runner()) as table:
        path.write_bytes(b"half written")
        table.partitions[0].read(["x"])
    assert list_source(source.location).fingerprint != source.fingerprint


@pytest.mark.parametrize("url", ["s3://name:hunter2@lake/visits", "s3://lake/visits?sig=hunter2"])
def test_a_login_in_a_url_is_refused_without_being_repeated(url):
    with pytest.raises(es.InputError) as refusal:
        as_location(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_workers_read_from_s3_with_credentials_that_never_print(s3_server, cluster_address, format):
    location, scratch = s3_server.location(f"sources-{format}"), s3_server.location("scratch")

    def put(day, values):
        with location.fs.open(f"{location.path}/day={day}/part.{format}", "wb") as stream:
            getattr(pd.DataFrame({"x": values}), f"to_{format}")(stream, index=False)

    put(1, [0.1, 0.2])
    put(2, [0.3])
    source = list_source(location)
    with open_runner(cluster_address) as runner, open_source(source, runner, scratch=scratch) as t:
        rows = pa.concat_tables(runner.compute(runner.map(all_columns, t.partitions)))
    assert rows.to_pydict() == {"x": [0.1, 0.2, 0.3], "day": [1, 1, 2]}
    assert not scratch.fs.find(scratch.path)
    assert s3_server.secret.encode() in pickle.dumps(location)
    assert s3_server.secret not in f"{vars(source)} {vars(t)} {location!r} {location}"
    source.ensure_unchanged()
    put(2, [0.4])
    with pytest.raises(SourceChanged, match="day=2"):
        source.ensure_unchanged()


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_a_store_that_went_away_is_worth_a_retry(name):
    endpoint, once = f"http://127.0.0.1:{free_port()}", {"retries": {"max_attempts": 0}}
    fs = s3fs.S3FileSystem(key="a", secret="b", endpoint_url=endpoint, config_kwargs=once)
    fs.retries = 1
    location = Location(fs, f"lake/{name}", f"s3://lake/{name}")
    source = Source(location, [SourceFile(location, name, 1, "")], name.endswith("csv"))
    with pytest.raises(OSError, match=f"{name} cannot be read"), open_source(source, Runner()):
        pass
