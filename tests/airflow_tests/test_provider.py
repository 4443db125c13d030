"""What Airflow sees of the provider before any task runs."""

import json
import subprocess
import sys
from datetime import timedelta
from importlib.resources import files

import jsonschema
import pytest

import evensplit as es
from evensplit.airflow.provider import get_provider_info
from tests.airflow_tests.deployment import AIRFLOW, environment
from tests.servers import ROOT, free_port

pytestmark = pytest.mark.usefixtures("airflow_in_process")

IMPORT = """
import json, sys, time
from airflow.sdk import DAG, BaseOperator
with DAG("warm"):
    BaseOperator(task_id="warm")
before, start = set(sys.modules), time.process_time()
from evensplit.airflow import FoldOperator, QualityCheckOperator, SplitOperator, load_fold
seconds = time.process_time() - start
from evensplit.airflow.plugin import EvensplitPlugin
EvensplitPlugin()
print(json.dumps([seconds, sorted({name.split(".")[0] for name in set(sys.modules) - before})]))
"""


def output_of(command, home):
    done = subprocess.run(command, env=environment(home), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_airflow_lists_the_provider(tmp_path):
    listed = output_of([*AIRFLOW, "providers", "list", "-o", "json"], tmp_path)
    assert {row["package_name"]: row["version"] for row in listed}["evensplit"] == es.__version__
    schema = json.loads((files("airflow") / "provider_info.schema.json").read_text())
    jsonschema.validate(get_provider_info(), schema)


def test_importing_the_operators_is_light(tmp_path):
    seconds, packages = output_of([sys.executable, "-c", IMPORT], tmp_path)
    heavy = {"dask", "distributed", "fastapi", "numba", "numpy", "pandas", "pyarrow", "sklearn"}
    assert not heavy & set(packages)
    assert seconds < 0.05


def test_options_come_from_default_args_and_survive_serialization():
    from airflow.sdk import DAG
    from airflow.serialization.serialized_objects import DagSerialization

    from evensplit.airflow import FoldOperator, QualityCheckOperator, SplitOperator

    def build():
        with DAG("d", default_args={"target": "ill", "n_splits": 3, "workers": 2}) as dag:
            method = es.SupportPoints(kappa=100, kernel=es.GaussianKernel(2.0))
            split = SplitOperator(task_id="split", source="in", output="out", method=method)
            QualityCheckOperator(task_id="gate", split=split.output, estimator=es.RandomSlices(8))
            FoldOperator.partial(
                task_id="folds", source=split.output["train"], time="seen", gap=timedelta(days=7)
            ).expand_kwargs([{"output": "a", "window": "rolling"}, {"output": "b"}])
            SplitOperator.partial(task_id="sizes", source="in", output="o", method=method).expand(
                test_size=[0.1, 0.2]
            )
        return dag

    dag = build()
    split = dag.get_task("split")
    assert (split.target, split.workers, split.output_root) == ("ill", 2, "out")
    assert not hasattr(split, "n_splits")
    assert split.downstream_task_ids == {"gate", "folds"}
    folds = dag.get_task("folds").unmap({"output": "a", "window": "rolling"})
    assert (folds.n_splits, folds.gap, folds.window) == (3, timedelta(days=7), "rolling")

    stored = json.dumps(DagSerialization.to_dict(dag), sort_keys=True)
    assert stored == json.dumps(DagSerialization.to_dict(build()), sort_keys=True)
    assert "kappa=100" in DagSerialization.from_dict(json.loads(stored)).get_task("split").method


def test_cuts_take_turns_unless_told_otherwise():
    from airflow.sdk import DAG

    from evensplit.airflow import FoldOperator, SplitOperator

    for defaults, limit in (({}, 1), ({"max_active_tis_per_dag": 4}, 4)):
        with DAG("d", default_args=defaults):
            for kind in (SplitOperator, FoldOperator):
                operator = kind(task_id=kind.__name__, source="in", output="out")
                assert operator.max_active_tis_per_dag == limit


def test_the_manuals_dag_parses():
    page = (ROOT / "docs/airflow.md").read_text()
    names = {"__name__": "manual"}
    exec(page.split("```python\n")[1].split("```")[0], names)
    assert names["folds"].upstream_task_ids == {"split", "gate"}
    assert names["split"].groups == "patient"


def test_a_misspelt_option_is_refused_while_parsing():
    from evensplit.airflow import SplitOperator

    with pytest.raises(TypeError, match="test_sise"):
        SplitOperator(task_id="split", source="in", output="out", test_sise=0.1)


def hook(monkeypatch, connection):
    from evensplit.airflow import DaskHook

    monkeypatch.setenv("AIRFLOW_CONN_DASK_DEFAULT", connection)
    return DaskHook()


@pytest.mark.parametrize(
    ("connection", "address"),
    [
        ("dask://127.0.0.1", "tcp://127.0.0.1:8786"),
        ("dask://127.0.0.1:9?tls_ca_file=ca.pem&tls_cert=me.pem", "tls://127.0.0.1:9"),
        ('{"conn_type": "dask", "host": "tcp://127.0.0.1:9"}', "tcp://127.0.0.1:9"),
    ],
)
def test_a_connection_gives_the_address(monkeypatch, connection, address):
    assert hook(monkeypatch, connection).cluster_options().scheduler == address


def test_the_connection_test_reaches_the_cluster(monkeypatch, cluster_address):
    from airflow.sdk import Connection

    reachable = hook(monkeypatch, cluster_address.replace("tcp", "dask"))
    assert type(Connection.get("dask_default").get_hook()) is type(reachable)
    works, message = reachable.test_connection()
    assert works and "workers: 2" in message


def test_the_connection_test_says_what_is_wrong(monkeypatch):
    port = free_port()
    works, message = hook(monkeypatch, f"dask://127.0.0.1:{port}").test_connection()
    assert not works and str(port) in message
    works, message = hook(monkeypatch, f"http://127.0.0.1:{port}").test_connection()
    assert not works and "needs the type 'dask'" in message


def test_a_connection_with_tls(monkeypatch, tmp_path):
    from distributed import LocalCluster, Security

    security = Security.temporary()
    (tmp_path / "cert.pem").write_text(security.tls_client_cert)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    extras = f"tls_ca_file={tmp_path}/cert.pem&tls_cert={tmp_path}/cert.pem"
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, protocol="tls://", security=security, **local) as cluster:
        address = cluster.scheduler_address.replace("tls", "dask")
        secured = hook(monkeypatch, f"{address}?{extras}&tls_key={tmp_path}/key.pem")
        works, message = secured.test_connection()
    assert works, message
