"""Renders the pages. Jinja escapes every value, and no template marks one as safe."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import jinja2

from spark_kueue.client import units
from spark_kueue.client.advice import advise
from spark_kueue.client.description import causes, job_facts, schedule_facts, total
from spark_kueue.client.session import Session, run_all
from spark_kueue.client.ui import history_links
from spark_kueue.web import picture
from spark_kueue.web.connection import Connection
from spark_kueue.web.feed import Feed
from spark_kueue.web.job import JobFeed
from spark_kueue.web.job_list import GROUPS, JobList
from spark_kueue.web.paging import page_of
from spark_kueue.web.queues import Queues
from spark_kueue.web.timeline import lanes

Query = Mapping[str, str]

_LONGEST_SEARCH = 300


class Pages:
    """Shows one namespace, or with "" all that the user may read."""

    def __init__(self, session: Session, namespace: str, root: str) -> None:
        self.connection = Connection(session)
        self.jobs, self.queues = JobList(self.connection, namespace), Queues(self.connection, namespace)
        self.feeds: list[Feed] = [self.jobs, *self.queues.feeds]
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("spark_kueue.web"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )

        def url(*parts: str, **query: object) -> str:
            given = urlencode({key: value for key, value in query.items() if value})
            return root + "/".join(quote(each, safe="") for each in parts) + (f"?{given}" if given else "")

        self._templates.globals.update(
            url=url,
            units=units,
            picture=picture,
            advise=advise,
            total=total,
            jobs=self.jobs,
            queues=self.queues,
        )
        for name in self._templates.list_templates():
            self._templates.get_template(name)  # Compiled now, so that the first page comes at once.

    async def run(self) -> None:
        """Keeps what the pages show up to date."""
        await run_all(
            [self.connection.run(), self.queues.follow_reports(), *(each.run() for each in self.feeds)]
        )

    @property
    def outage(self) -> str | None:
        """Why what the pages show may be out of date."""
        return self.connection.problem or next((each.outage for each in self.feeds if each.outage), None)

    def overview(self, _query: Query) -> str:
        rows, counts = self.jobs.search()
        return self._render("overview.html", rows=rows, counts=counts)

    def job_list(self, query: Query) -> str:
        text, group = query.get("q", "")[:_LONGEST_SEARCH], query.get("show", "")
        group = group if group in GROUPS else ""
        rows, counts = self.jobs.search(text, group)
        page = page_of(rows, query.get("page", ""))
        return self._render("jobs.html", text=text, group=group, groups=GROUPS, counts=counts, page=page)

    def queue(self, name: str, query: Query) -> str:
        shown = self.queues.shown().get(name)
        waiting = shown and shown.waiting(query.get("page", ""))
        return self._render("queue.html", name=name, shown=shown, waiting=waiting)

    def job(self, feed: JobFeed, log_note: str = "") -> str:
        job, explanation = feed.job if feed.loaded else None, feed.explanation
        values: dict[str, Any] = {"feed": feed, "job": job, "outage": self.outage or feed.outage}
        if job is None:
            return self._render("no_job.html", **values)
        if explanation is None:
            facts = _by_label(schedule_facts(job))
            return self._render("schedule.html", facts=facts, runs=self.jobs.runs_of(job), **values)
        quota = explanation.quota
        if quota.workload and quota.cluster_queue:  # The line may have moved since the job was explained.
            quota = replace(quota, place=self.queues.place(quota.cluster_queue, quota.workload))
        return self._render(
            "job.html",
            explanation=explanation,
            facts=_by_label(job_facts(job, quota)),
            causes=_paragraphs(causes(explanation)),
            lanes=lanes(explanation.attempts, datetime.now(UTC)),
            history=history_links(job),
            log_note=log_note,
            **values,
        )

    def problem(self, title: str, message: str) -> str:
        return self._render("problem.html", heading=title, message=message)

    def _render(self, template: str, **values: Any) -> str:
        usual = {"outage": self.outage, "connection": self.connection, "text": ""}
        return self._templates.get_template(template).render(usual | values)


def _paragraphs(lines: Iterable[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    """Gathers the texts without a label under the label before them."""
    paragraphs: list[tuple[str, list[str]]] = []
    for label, text in lines:
        if label or not paragraphs:
            paragraphs.append((label.removesuffix(":") or "Why", []))
        paragraphs[-1][1].append(text)
    return paragraphs


def _by_label(lines: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    return dict(_paragraphs(lines))
