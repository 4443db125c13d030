"""The operators that cut a table."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from evensplit.airflow.arguments import option_names, rendered, rendered_options, taking
from evensplit.airflow.operator import EvensplitOperator, run_moment
from evensplit.errors import InputError
from evensplit.spec.moment import RunMoment
from evensplit.spec.options import CutOptions, FoldOptions, SplitOptions
from evensplit.spec.reading import ReadOptions
from evensplit.spec.writing import WriteOptions

if TYPE_CHECKING:
    from evensplit.storage.location import Location


class CutOperator(EvensplitOperator):
    """The base of the operators that write one folder per run.

    :param source: A file, folder or glob of Parquet or CSV, or a part of another operator's output.
    :param start_afresh: Forget the earlier runs: their rows may change side.
    :param max_active_tis_per_dag: Runs take turns, since each builds on the one before.
    """

    template_fields: Sequence[str] = ("source", "start_afresh", *EvensplitOperator.template_fields)

    def __init__(
        self,
        *,
        source: Any,
        output: Any,
        start_afresh: bool | str = False,
        max_active_tis_per_dag: int | None = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(output=output, max_active_tis_per_dag=max_active_tis_per_dag, **kwargs)
        self.source = source
        self.start_afresh = start_afresh

    @abstractmethod
    def _cut(
        self, source: "Location", output: "Location", given: dict[str, Any], **common: Any
    ) -> dict[str, Any]:
        """Run the job with these options, and give its summary."""

    def run_job(self, context: Context) -> Any:
        from evensplit.jobs.runs import previous_output
        from evensplit.storage.manifest import read_manifest

        dag_run, afresh = context["dag_run"], self._chosen("start_afresh", context)
        given = self._given(run_moment(dag_run))
        if afresh and "previous" in given:
            raise InputError(
                "start_afresh forgets earlier runs; previous names one. Give one only."
            )
        if isinstance(self.source, Mapping):
            raise InputError(
                'source is a whole split, test rows included. Give split.output["train"].'
            )
        run = {"run_id": dag_run.run_id, "triggered_by": dag_run.triggering_user_name}
        common = {
            "reading": rendered(self, ReadOptions),
            "writing": rendered(self, WriteOptions),
            "scheduler": self._cluster,
            "notes": asdict(self._task(context)) | run | {"start_afresh": afresh},
        }
        source, output = self._input("source", self.source), self._run_folder(context)
        if not (afresh or "previous" in given or self._selects(given)):
            given["previous"] = previous_output(output)
        summary = self._cut(source, output, given, **common) | {"start_afresh": afresh}
        self._log_summary(summary)
        self._written = [output / part for part in read_manifest(output).parts]
        self._announce(context, summary, output.parent)
        return summary

    def _given(self, moment: datetime) -> dict[str, Any]:
        kind = self.option_kinds[0]
        given = rendered_options(self, kind)
        kind(**given)  # Refuses a bad option before the root is claimed or a cluster starts.
        if "time" in given:
            given.setdefault("as_of", RunMoment(moment.astimezone(self.dag.timezone)))
        if "reference" in given:
            given["reference"] = self._input("reference", given["reference"])
        if "previous" in given:
            given["previous"] = self._locate("previous", given["previous"])
        return given

    def _selects(self, given: dict[str, Any]) -> bool:
        return False

    def _log_summary(self, summary: dict[str, Any]) -> None:
        for warning in summary["warnings"]:
            self.log.warning("%s", warning)
        if summary["previous"]:
            self.log.info("Earlier rows keep the side that they had in %s", summary["previous"])
        verb = "Reused" if summary["reused"] else "Wrote"
        self.log.info("%s %s (%s rows)", verb, summary["output"], f"{summary['rows']:,}")


class SplitOperator(CutOperator):
    """Cut a table into training and test rows. It takes the options of `evensplit.split`.

    `output["train"]`, `["test"]`, `["validation"]` and `["purged"]` are the parts' locations.
    With a count as `test_size`, and `reference` or `weights`, it makes a selection:
    `output["selected"]` and `["rest"]`.
    """

    option_kinds = (SplitOptions, WriteOptions)
    template_fields: Sequence[str] = (*CutOperator.template_fields, *option_names(*option_kinds))

    @taking(*option_kinds)
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def _selects(self, given: dict[str, Any]) -> bool:
        """A selection follows today's target, so it does not keep an earlier run's rows."""
        aimed = "reference" in given or "weights" in given
        sizes = given.keys() - option_names(CutOptions)
        return aimed and sizes == {"test_size"} and isinstance(given["test_size"], int)

    def _cut(
        self, source: "Location", output: "Location", given: dict[str, Any], **common: Any
    ) -> dict[str, Any]:
        from evensplit.jobs.cuts import run_select, run_split

        if self._selects(given):
            n = given.pop("test_size")
            return run_select(source, output, n, CutOptions(**given), **common)
        return run_split(source, output, SplitOptions(**given), **common)


class FoldOperator(CutOperator):
    """Cut a table into folds. It takes the options of `evensplit.folds`.

    It returns a list to `.expand()` over. `evensplit.airflow.load_fold` reads an item's rows.
    """

    option_kinds = (FoldOptions, WriteOptions)
    template_fields: Sequence[str] = (*CutOperator.template_fields, *option_names(*option_kinds))

    @taking(*option_kinds)
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def run_job(self, context: Context) -> Any:
        return super().run_job(context)["folds"]

    def _cut(
        self, source: "Location", output: "Location", given: dict[str, Any], **common: Any
    ) -> dict[str, Any]:
        from evensplit.jobs.cuts import run_folds

        return run_folds(source, output, FoldOptions(**given), **common)
