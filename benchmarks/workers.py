"""The same jobs on the embedded runner and on workers, and what each costs, for sizing a course."""

import asyncio
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import psutil

from benchmarks.cluster import WORKER, Postgres, Redis, wait_until, worker
from benchmarks.harness import Row, Server, cpu_seconds
from benchmarks.learners import Learner, Tally, megabytes
from gradclinic.course import Lesson, load_catalog
from gradclinic.jobs.client import Clinic
from gradclinic.settings import SITE, Settings

RUNS, CHECKS = 120, 40  # three to one, as in the load benchmark
AT_ONCE, ROUNDS = 16, 3
PAGES, PERIOD = 50, 8  # an action from each page, slowly enough that none queues

Answer = tuple[Lesson, str]


class Pass(NamedTuple):
    rate: float  # jobs a second
    run_cpu: float
    check_cpu: float


def _answers(lessons: list[Lesson], count: int) -> list[Answer]:
    choose = random.Random(count).choice
    drawn = (lessons[number % len(lessons)] for number in range(count))
    return [
        (each, choose([each.starter, each.solution, *(m.source for m in each.mistakes)])) for each in drawn
    ]


def _pass(clinic: Clinic, lessons: list[Lesson], pids: list[int]) -> Pass:
    def job(kind: str, owner: int, answer: Answer) -> None:
        status = getattr(clinic, kind)(answer[1], answer[0], owner=f"{kind} {owner}").status
        if status in ("internal", "timeout"):
            raise RuntimeError(f"{answer[0].id}: a {kind} ended as {status}")

    wait_until(lambda: clinic.runner.ready)
    costs, start = [], time.perf_counter()
    for kind, count in (("run", RUNS), ("check", CHECKS)):
        before = sum(map(cpu_seconds, pids))
        with ThreadPoolExecutor(AT_ONCE) as threads:
            list(threads.map(job, [kind] * count, range(count), _answers(lessons, count)))
        costs.append((sum(map(cpu_seconds, pids)) - before) / count)
    return Pass((RUNS + CHECKS) / (time.perf_counter() - start), *costs)


async def _replica(server: Server, lessons: list[Lesson], services: list[int]) -> Row:
    async def visit(numbers: range) -> list[Learner]:
        return [await Learner.arrive(server.url, lessons[n % len(lessons)], n) for n in numbers]

    async def act(learners: list[Learner], period: float) -> None:
        tally, until = Tally(), time.monotonic() + period
        await asyncio.gather(*(learner.work(period, until, tally) for learner in learners))
        if tally.errors:
            raise RuntimeError(tally.errors[0])

    def used() -> list[float]:
        return [cpu_seconds(pid), sum(map(cpu_seconds, services))]

    pid = server.process.pid
    await act(first := await visit(range(len(lessons))), 2)  # loads what is imported lazily
    start = used()
    learners = await visit(range(PAGES))
    opened = used()
    await act(learners, PERIOD)
    end, memory = used(), megabytes(pid)
    await asyncio.gather(*(learner.socket.close() for learner in first + learners))
    page = 1000 * (opened[0] - start[0]) / PAGES
    action, stored = (1000 * (end[index] - opened[index]) / PAGES for index in (0, 1))
    return Row(
        "A web replica's cost",
        f"CPU: {page:.0f} ms to open a page, {action:.0f} ms an action, and {stored:.0f} ms of PostgreSQL's "
        f"and Redis's; memory with {PAGES} pages open: {memory:.0f} MB",
    )


def measure(home: Path) -> list[Row]:
    # A lesson that compiles would start a second fork server in the middle of a timed pass.
    lessons = [one for one in load_catalog(SITE / "lessons").lessons.values() if not one.about.compiles]
    cores = sorted(psutil.Process().cpu_affinity() or ())
    if len(cores) < 2:
        raise RuntimeError("Two workers need two cores.")
    with ExitStack() as stack:
        psutil.Process().cpu_affinity(cores[:2])
        stack.callback(psutil.Process().cpu_affinity, cores)
        setups = [(stack.enter_context(Clinic(Settings(home=home))), [os.getpid()])]
        for count in (1, 2):
            redis = stack.enter_context(Redis(home / f"redis-{count}")).wait()
            env, pids = {"GRADCLINIC_REDIS_URL": redis.url}, []
            for core in cores[:count]:
                pinned = worker(home / f"worker-{count}-{core}", env, ["taskset", "-c", str(core), *WORKER])
                pids.append(stack.enter_context(pinned).wait().process.pid)
            clinic = Clinic(Settings(home=home, redis_url=redis.url), on_workers=True)
            setups.append((stack.enter_context(clinic), pids))
        # They take turns, so that a change in the machine's speed affects them alike.
        rounds = [[_pass(clinic, lessons, pids) for clinic, pids in setups] for _ in range(ROUNDS)]
        embedded, one, two = (
            Pass(*map(mean, zip(*passes, strict=True))) for passes in zip(*rounds, strict=True)
        )
        memory = megabytes(pids[0])

        postgres = stack.enter_context(Postgres())
        env |= {"GRADCLINIC_SHARED": "1", "GRADCLINIC_DATABASE_URL": postgres.url(postgres.new_database())}
        with Server(home, env=env) as server:
            replica = asyncio.run(_replica(server, lessons, [postgres.pid, redis.process.pid]))
    return [
        Row(
            "Jobs a second: embedded on two cores; one worker; two workers, a core each",
            f"{embedded.rate:.1f}; {one.rate:.1f} ({one.rate / embedded.rate:.2f}×); "
            f"{two.rate:.1f} ({two.rate / embedded.rate:.2f}×)",
            "two workers 0.8× or more",
            two.rate >= 0.8 * embedded.rate,
        ),
        Row(
            "A worker's cost",
            f"CPU: {1000 * two.run_cpu:.0f} ms a Run, {1000 * two.check_cpu:.0f} ms a Check "
            f"(embedded {1000 * embedded.run_cpu:.0f} and {1000 * embedded.check_cpu:.0f} ms); "
            f"memory at rest: {memory:.0f} MB",
        ),
        replica,
    ]
