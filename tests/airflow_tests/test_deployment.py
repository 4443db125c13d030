"""The operators under a real scheduler, with a real Dask cluster, S3 server and browser.

One file, so that a parallel test run starts Airflow once.
"""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

from tests.airflow_tests.deployment import Deployment, wait_for
from tests.airflow_tests.tables import visits
from tests.servers import free_port, program

HERE = Path(__file__).parent
# Unlike S3, rclone answers a request for a range with the checksum of the whole object.
FOR_RCLONE = {
    "region_name": "us-east-1",
    "config_kwargs": {"response_checksum_validation": "when_required"},
}
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, cluster_address, s3_server):
    home = tmp_path_factory.mktemp("deployment")
    shutil.copytree(HERE / "dags", home / "dags")
    shutil.copy(HERE.parents[1] / "dags/flights_accepted.py", home / "dags")
    visits().to_parquet(home / "visits.parquet")
    lake = f"{s3_server.bucket}/airflow"
    s3_server.fs.put_file(str(home / "visits.parquet"), f"{lake}/visits.parquet")
    deployment = Deployment(home)
    deployment.environment |= {
        "LAKE": f"s3://{lake}",
        "AIRFLOW_CONN_DASK": cluster_address.replace("tcp", "dask"),
        "AIRFLOW_CONN_NOBODY": f"dask://127.0.0.1:{free_port()}",
    }
    with deployment.started():
        deployment.api(
            "POST",
            "connections",
            connection_id="lake",
            conn_type="aws",
            login=s3_server.key,
            password=s3_server.secret,
            extra=json.dumps({"endpoint_url": s3_server.endpoint} | FOR_RCLONE),
        )
        yield deployment


@pytest.fixture(scope="module")
def runs(airflow):
    """Started together, and awaited by the tests that look at them."""
    return {dag_id: airflow.trigger(dag_id) for dag_id in ("lake", "stopped", "faults")}


@pytest.fixture(scope="module")
def lake(runs):
    assert runs["lake"].ended() == "success", runs["lake"].log()
    return runs["lake"]


@pytest.fixture(scope="module")
def weeks(airflow):
    wait_for(lambda: len(airflow.runs("flights_split")) == 3, "three weeks of flights")
    weeks = airflow.runs("flights_split")
    assert [run.ended() for run in weeks] == ["success", "failed", "success"], weeks[1].log("gate")
    return weeks


def test_the_three_operators_run_on_the_cluster_and_the_object_store(lake, s3_server):
    split = lake.xcom("split")
    assert split["sizes"]["test"] == 300 and split["method"] == "support_points"
    assert split["train"].startswith(f"s3://lake@{s3_server.bucket}/airflow/splits/")
    assert lake.xcom("gate", "imbalance") < 4
    folds = [lake.xcom("train", map_index=fold) for fold in range(2)]
    assert folds[0]["test"] == folds[1]["train"] == 900 - folds[0]["train"]
    assert folds[0]["columns"] == list(visits())
    assert "tasks done" in lake.log("split")


def test_credentials_are_written_nowhere(airflow, lake, s3_server):
    s3_server.fs.invalidate_cache()
    stored = s3_server.fs.cat(s3_server.fs.find(f"{s3_server.bucket}/airflow"))
    assert {"manifest.json", "report.html"} <= {Path(name).name for name in stored}
    shown = [lake.xcom(task) for task in ("split", "gate", "folds")] + [lake.get("/taskInstances")]
    logs = [file.read_bytes() for file in airflow.home.rglob("*.log")]
    logs += [file.read_bytes() for file in airflow.home.parent.glob("cluster*/*.log")]
    for content in [*stored.values(), *logs, json.dumps(shown).encode()]:
        assert s3_server.secret.encode() not in content


def test_openlineage_gets_inputs_and_outputs(airflow, lake, s3_server):
    def completed():
        events = map(json.loads, (airflow.home / "lineage.jsonl").read_text().splitlines())
        ours = (event for event in events if event["job"]["name"] == "lake.split")
        return next((event for event in ours if event["eventType"] == "COMPLETE"), None)

    event, store = wait_for(completed, "the lineage event"), f"s3://{s3_server.bucket}"
    named = {
        side: {f"{dataset['namespace']}/{dataset['name']}" for dataset in event[side]}
        for side in ("inputs", "outputs")
    }
    assert named["inputs"] == {f"{store}/airflow/visits.parquet"}
    parts = {lake.xcom("split", part).replace("lake@", "") for part in ("train", "test")}
    assert named["outputs"] == parts


def test_local_worker_processes_split_and_a_failed_gate_stops_training_at_once(runs):
    run = runs["stopped"]
    assert run.ended() == "failed"
    assert run.task("split")["state"] == "success", run.log("split")
    gates = [run.task(f"gate/{index}") for index in range(2)]
    assert [(gate["state"], gate["try_number"]) for gate in gates] == [
        ("failed", 1),
        ("success", 1),
    ]
    assert run.xcom("gate", "imbalance", 0) == run.xcom("gate", "imbalance", 1) > 1e-6
    assert (run.task("train")["state"], run.task("train")["try_number"]) == ("upstream_failed", 0)


def test_a_refusal_is_not_retried_and_an_unreachable_cluster_is(airflow, runs):
    run = runs["faults"]
    assert run.ended() == "failed"
    assert run.task("refused")["try_number"] == 1
    assert "Did you mean 'patient'?" in run.log("refused")
    assert run.task("unreachable")["try_number"] == 2
    assert not [*airflow.home.glob("refused/2*"), *airflow.home.glob("unreachable/2*")]


def test_a_corrupt_week_is_stopped_and_the_next_clean_one_trains(airflow, weeks):
    first, corrupt, clean = weeks
    assert "'distance'" in corrupt.xcom("gate", "findings")[0]
    assert clean.xcom("gate", "status") == "passed"
    assert clean.xcom("gate", "baseline") == first.xcom("split", "output")

    events = airflow.api("GET", "assets/events?order_by=timestamp")["asset_events"]
    assert [event["extra"] for event in events] == [first.xcom("gate"), clean.xcom("gate")]

    def trained_on():
        trainings = airflow.runs("flights_train")
        assert all(run.ended() == "success" for run in trainings), trainings[-1].log()
        return [run.xcom("train")["split"] for run in trainings]

    wait_for(lambda: clean.xcom("split", "output") in trained_on(), "the training")
    assert corrupt.xcom("split", "output") not in trained_on()


def test_runs_that_overlap_take_turns_so_that_each_builds_on_the_last(airflow):
    wait_for(lambda: len(airflow.runs("catching_up")) == 3, "three days")
    days = airflow.runs("catching_up")
    assert [run.ended() for run in days] == ["success"] * 3
    splits = [run.xcom("split") for run in days]
    assert [split["previous"] for split in splits[1:]] == [split["output"] for split in splits[:2]]


def report_url(run, task_id="gate", map_index="{MAP_INDEX}"):
    query = f"run_id={quote(run.run_id)}&task_id={task_id}&map_index={map_index}"
    return f"/evensplit/reports/{run.dag_id}?{query}"


def test_each_gate_has_its_own_report_also_on_an_object_store(airflow, runs, lake, s3_server):
    answer = airflow.admin.get(report_url(lake))
    stored = s3_server.fs.cat_file(lake.xcom("gate", "report").replace("lake@", ""))
    assert answer.content == stored
    assert answer.headers["content-security-policy"].startswith("sandbox;")
    runs["stopped"].ended()
    pages = [airflow.admin.get(report_url(runs["stopped"], map_index=index)) for index in range(2)]
    files = [Path(runs["stopped"].xcom("gate", "report", index)) for index in range(2)]
    assert [page.content for page in pages] == [file.read_bytes() for file in files]
    assert pages[0].content != pages[1].content


def test_the_report_is_for_those_who_may_read_the_dag(airflow, lake, weeks):
    readable = ["DAG:lake", "XComs", "Task Instances", "DAG Runs"]
    actions = [{"action": {"name": "can_read"}, "resource": {"name": name}} for name in readable]
    airflow.api("POST", "/auth/fab/v1/roles", name="lake", actions=actions)
    user = {"username": "lake", "password": airflow.password, "email": "lake@example.org"}
    names = {"first_name": "Test", "last_name": "Reader"}
    airflow.api("POST", "/auth/fab/v1/users", roles=[{"name": "lake"}], **user, **names)
    with airflow.client("lake") as reader:
        assert "<html" in reader.get(report_url(lake)).text
        assert reader.get(report_url(weeks[1])).status_code == 403
    assert httpx.get(airflow.url + report_url(lake), trust_env=False).status_code == 401


def test_the_route_serves_no_other_file(airflow, runs, weeks):
    run = runs["faults"]
    run.ended()
    assert airflow.admin.get(report_url(weeks[1], "split")).status_code == 404
    assert airflow.admin.get(report_url(run, "refused")).status_code == 404
    entries, report = (
        f"{run.path}/taskInstances/refused/xcomEntries",
        weeks[1].xcom("gate", "report"),
    )
    airflow.api("POST", entries, key="output", value="nothing yet")
    for place in (weeks[1].xcom("gate", "output"), report, str(Path(report).parent), 7):
        airflow.api("PATCH", f"{entries}/output", value=place)
        answer = airflow.admin.get(report_url(run, "refused"))
        assert answer.status_code == 404 and "cannot read" in answer.text


def test_a_browser_shows_the_report_in_the_tab_of_a_failed_gate(airflow, weeks):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=QUIET_BROWSER
        )
        # Wide enough, in any font, that Airflow folds no tab into its "More" menu.
        page = browser.new_page(base_url=airflow.url, viewport={"width": 2200, "height": 1000})
        page.set_default_timeout(120_000)
        page.goto("/auth/login/")
        page.fill("#username", "admin")
        page.fill("#password", airflow.password)
        page.press("#password", "Enter")
        page.wait_for_url(f"{airflow.url}/")
        page.goto(f"/dags/flights_split/runs/{quote(weeks[1].run_id)}/tasks/gate")
        page.get_by_role("link", name="Split report").click()
        report = page.frame_locator("iframe").locator("body")
        expect(report).to_contain_text("distance", timeout=120_000)
        expect(report).to_contain_text("failed", ignore_case=True)
        if picture := os.environ.get("EVENSPLIT_SCREENSHOT"):
            page.screenshot(path=picture)


@contextmanager
def occupied(address):
    """Holds every thread of the cluster, and gives a count of the other tasks that it knows."""
    from distributed import Client, Event

    with Client(address, set_as_default=False) as client:
        release = Event("release", client)
        release.clear()
        holds = [
            client.submit(lambda: Event("release").wait(), workers=[worker], pure=False)
            for worker, threads in client.nthreads().items()
            for _ in range(threads)
        ]
        ours = {hold.key for hold in holds}
        try:
            yield lambda: client.run_on_scheduler(
                lambda dask_scheduler: len(dask_scheduler.tasks.keys() - ours)
            )
        finally:
            release.set()
            client.gather(holds)


@pytest.mark.parametrize(("dag_id", "cause"), [("killed", "Cancelled"), ("timed_out", "Timeout")])
def test_ending_a_task_cancels_its_dask_work(airflow, lake, cluster_address, dag_id, cause):
    with occupied(cluster_address) as waiting_tasks:
        run = airflow.trigger(dag_id)
        wait_for(waiting_tasks, "the split's tasks")
        if dag_id == "killed":
            airflow.api("PATCH", f"{run.path}/taskInstances/split", new_state="failed")
        wait_for(lambda: not waiting_tasks(), "the cancellation")
        assert run.ended() == "failed"
    wait_for(lambda: cause in run.log(), f"{cause} in the log")
    assert not list(airflow.home.glob(f"{dag_id}/2*"))
