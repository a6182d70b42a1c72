from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gradclinic.reports.finding import Finding
from gradclinic.reports.grade import CheckResult, Grade
from gradclinic.reports.run import Diagnosis, Run
from gradclinic.reports.steps import Facts, Flow, Pass, Saved, Step
from gradclinic.reports.trace import Call, Edge, Failure, Frame, Node, Slot, Trace, Value
from gradclinic.web.views import findings, grades, graph, layout, slots, stepper
from gradclinic.web.views.forum_report import forum_report

EVIL = "<img src=x> `<img src=y>` ![a](b) a*b*c\n```\n<img src=z>"


def evil_run():
    value = Value(type=EVIL, preview=EVIL)
    slot = Slot(
        position=0, name=EVIL, passed=EVIL + "!", argument=value, returned=value, verdict="wrong", note=EVIL
    )
    step = Step(node=0, incoming=[EVIL], outgoing=[Flow(slot=0, name=EVIL, gradient=EVIL)], failed=True)
    saved = Saved(name=EVIL, shape=(), bytes=4)
    trace = Trace(
        passes=[Pass(number=1, steps=[step], error=EVIL)],
        facts=[Facts(node=0, call=0, source=EVIL, outputs=[EVIL], saved=[saved], ctx=[(EVIL, EVIL)])],
        nodes=[Node(id=0, kind="function", label=EVIL, name=EVIL)],
        calls=[Call(function=EVIL, number=1, outcome="returned", slots=[slot], torch_says=EVIL)],
        failure=Failure(type=EVIL, message=EVIL + "?", frames=[Frame(line=1, function=EVIL, text=EVIL)]),
    )
    texts = dict.fromkeys(["title", "message", "fix", "torch_says", "file"], EVIL)
    finding = Finding(kind="dtype", severity="error", line=1, **texts)
    diagnosis = Diagnosis(trace=trace, findings=[finding] * 2, checked=[EVIL], not_checked=[EVIL])
    return Run(status="memory", message=EVIL, output=EVIL, notices=[EVIL], diagnosis=diagnosis)


def test_users_text_stays_text_in_every_panel(lesson, catalog):
    run = evil_run()
    check = CheckResult(
        id="c", name=EVIL, stage=1, passed=False, tried=EVIL, got=EVIL, expected=EVIL, why=EVIL
    )
    grade = Grade(status="failed", stages=3, checks=[check], message=EVIL, seed=1, lesson_version="v")
    built = stepper.build(run.diagnosis.trace)
    for html in (
        findings.run_html(run, catalog, in_lesson=True),
        findings.run_html(run, catalog, in_lesson=False),
        slots.slots_html(run.diagnosis.trace),
        grades.verdict_html(grade, lesson),
        grades.verdict_html(grade.model_copy(update={"checks": (), "status": "error"}), lesson),
        grades.checks_html(grade, lesson),
        grades.diff_html(EVIL, lesson.solution),
        *built.figure["data"][-1]["text"],
        built.buttons,
        built.panel,
        built.footer,
        MarkdownIt().render(forum_report(EVIL, run)),
    ):
        assert "<img" not in html and "&lt;img" in html


def test_the_markdown_report_holds_no_escape_characters():
    text = "\x1b[31mred\x1b[0m\x07"
    report = forum_report(f"# {text}", Run(status="memory", message=text, output=text))
    assert "# red\n" in report and "```text\nred\n" in report
    assert report.replace("\n", "").isprintable()


def test_the_caption_agrees_with_the_direction_of_the_arrows():
    nodes = [Node(id=0, kind="op", name="first"), Node(id=1, kind="op", name="second")]
    built = stepper.build(Trace(nodes=nodes, edges=[Edge(source=0, target=1)]))
    (heads,) = (one for one in built.figure["data"] if one.get("marker", {}).get("symbol") == "arrow")
    assert heads["marker"]["size"][1] and heads["y"][0] < heads["y"][1]  # y grows down the page
    assert "Arrows show the forward pass" in built.footer


def test_a_finding_links_to_the_primer_chapter_that_it_relies_on(catalog):
    def html(kind, in_lesson):
        finding = Finding(kind=kind, severity="error", line=1, title="t", message="m")
        run = Run(status="finished", diagnosis=Diagnosis(findings=[finding]))
        return findings.run_html(run, catalog, in_lesson=in_lesson)

    for in_lesson in True, False:
        assert 'href="primer?chapter=chain-rule"' in html("upstream-gradient", in_lesson)
        assert "Primer" not in html("python-error", in_lesson)


@st.composite
def traces(draw):
    names = draw(st.lists(st.text("abc", max_size=40), min_size=1, max_size=14))
    nodes = [Node(id=3 * i, kind="op", name=name) for i, name in enumerate(names)]
    ends = st.sampled_from([node.id for node in nodes])
    # Cycles and repeated edges too: a trace comes from the learner's process.
    pairs = draw(st.lists(st.tuples(ends, ends), max_size=25))
    return Trace(nodes=nodes, edges=[Edge(source=a, target=b) for a, b in pairs if a != b])


@given(traces())
def test_no_box_overlaps_another_or_leaves_the_figure(trace):
    boxes = graph.boxes_of(trace)
    widths, placed = {node: box.width for node, box in boxes.items()}, graph.place(trace, boxes)
    for node, (x, y) in placed.centres.items():
        assert widths[node] / 2 <= x <= placed.width - widths[node] / 2 and 0 < y < placed.height
    for (a, (ax, ay)), (b, (bx, by)) in combinations(placed.centres.items(), 2):
        assert abs(ax - bx) >= (widths[a] + widths[b]) / 2 or abs(ay - by) >= graph.HEIGHT
    assert len(graph.figure(trace, boxes, placed)["data"][-1]["text"]) == len(trace.nodes)


def test_a_dense_graph_still_flows_downwards():
    pairs = [(a, b) for a, b in combinations(range(200), 2) if b - a in (1, 7, 50)]
    centres = layout.arrange(dict.fromkeys(range(200), 50), pairs).centres
    assert all(centres[a][1] < centres[b][1] for a, b in pairs)
