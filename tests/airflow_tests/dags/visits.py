"""The DAGs that the scheduler runs. Their data and outputs lie in Airflow's home."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.sdk import DAG, task

from evensplit.airflow import FoldOperator, QualityCheckOperator, SplitOperator, load_fold

HOME = Path(os.environ["AIRFLOW_HOME"])
VISITS = HOME / "visits.parquet"
LAKE = os.environ["LAKE"]
ROLES = {"key": "visit", "groups": "patient", "ignore": "seen", "target": "ill"}
RETRIES = {"retries": 1, "retry_delay": timedelta(seconds=1)}


@task
def train(fold):
    training, test = load_fold(fold)
    return {"train": len(training), "test": len(test), "columns": list(test.columns)}


with DAG("lake", default_args={"dask_conn_id": "dask", "storage_conn_id": "lake"}):
    split = SplitOperator(
        task_id="split",
        source=f"{LAKE}/visits.parquet",
        output=f"{LAKE}/splits",
        method="support_points",
        kappa="{{ 50 * 2 }}",
        test_size="{{ 1 / 4 }}",
        **ROLES,
    )
    gate = QualityCheckOperator(task_id="gate", split=split.output)
    folds = FoldOperator(
        task_id="folds", source=split.output["train"], output=f"{LAKE}/folds", n_splits=2, **ROLES
    )
    gate >> folds
    train.expand(fold=folds.output)

with DAG("stopped", default_args=RETRIES | ROLES):
    split = SplitOperator(task_id="split", source=VISITS, output=HOME / "stopped", workers=2)
    gates = QualityCheckOperator.partial(task_id="gate", split=split.output).expand(
        max_imbalance=[1e-6, 1000]
    )
    gates >> train(split.output)

with DAG("faults", default_args=RETRIES | ROLES):
    SplitOperator(task_id="refused", source=VISITS, output=HOME / "refused", groups="patiant")
    SplitOperator(
        task_id="unreachable", source=VISITS, output=HOME / "unreachable", dask_conn_id="nobody"
    )

with DAG(
    "catching_up",
    schedule="@daily",
    start_date=datetime(2024, 1, 1, tzinfo=UTC),
    end_date=datetime(2024, 1, 3, tzinfo=UTC),
    catchup=True,
):
    SplitOperator(task_id="split", source=VISITS, output=HOME / "catching_up", **ROLES)

with DAG("killed", default_args=ROLES):
    SplitOperator(task_id="split", source=VISITS, output=HOME / "killed", dask_conn_id="dask")

with DAG("timed_out", default_args=ROLES):
    SplitOperator(
        task_id="split",
        source=VISITS,
        output=HOME / "timed_out",
        dask_conn_id="dask",
        execution_timeout=timedelta(seconds=20),
    )
