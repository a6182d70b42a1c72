"""Functions that are right at the script's inputs, and wrong or right at others."""

import random
import textwrap

import pytest
import torch

from gradclinic import assert_correct
from gradclinic.diagnosis.exploring import sizes
from gradclinic.verify.budget import Budget


def function(arguments, forward, backward):
    """backward finds each argument under its own name, and the output as `y`."""
    return textwrap.dedent(f"""\
        import torch
        class Op(torch.autograd.Function):
            @staticmethod
            def forward(ctx, {arguments}):
                y = {forward}
                ctx.kept = y.clone(), {arguments}
                return y
            @staticmethod
            def backward(ctx, g):
                y, {arguments} = ctx.kept
                return {backward}
        torch.manual_seed(0)
        x = torch.randn(4, 6, requires_grad=True)
        """)


def script(arguments, given, forward, backward):
    return function(arguments, forward, backward) + f"(Op.apply({given}) ** 2).sum().backward()\n"


# The arguments, what is passed, forward, a wrong and a right backward, and the end of the title.
LATENT = {
    "scalar": ("x, a", "x, 1.0", "a * x.sin()", "g * x.cos(), None", "a * g * x.cos(), None", "`a` is 0.7"),
    "flag": (
        "x, on",
        "x, False",
        "x.sin() * (1 + on)",
        "g * x.cos(), None",
        "(1 + on) * g * x.cos(), None",
        "`on` is True",
    ),
    "dimension": (
        "x, dim",
        "x, -1",
        "x.cumsum(dim)",
        "g.flip(1).cumsum(1).flip(1), None",
        "g.flip(dim).cumsum(dim).flip(dim), None",
        "`dim` is 0",
    ),
    "word": (
        "x, how",
        "x, 'sum'",
        "x.mean() if how == 'mean' else x.sum()",
        "g.expand_as(x), None",
        "g.expand_as(x) / (x.numel() if how == 'mean' else 1), None",
        "`how` is 'mean'",
    ),
    "none": (
        "x, b",
        "x, x[0] * 2",
        "x * 2 if b is None else x * 2 + b",
        "2 * g, g.sum(0)",
        "2 * g, b if b is None else g.sum(0)",
        "`b` is None",
    ),
    "batch of one": (
        "x",
        "x",
        "x.sin().sum(1)",
        "g.squeeze().unsqueeze(1) * x.cos()",
        "g.unsqueeze(1) * x.cos()",
        "`x` has shape (1, 6)",
    ),
    "past a block": (
        "x",
        "x",
        "x.sin()",
        "g * x.cos() * (torch.arange(x.shape[-1]) < 128)",
        "g * x.cos()",
        "`x` has shape (4, 131)",
    ),
    "unequal": (
        "x",
        "x[:, :4]",
        "x.sin().mean(1)",
        "g[:, None] * x.cos() / len(x)",
        "g[:, None] * x.cos() / x.shape[1]",
        "`x` has shape (6, 4)",
    ),
    "rank": (
        "x",
        "x",
        "x.reshape(len(x), -1).mean(1)",
        "(g / x.shape[1]).view(-1, *[1] * (x.dim() - 1)).expand_as(x)",
        "(g / x[0].numel()).view(-1, *[1] * (x.dim() - 1)).expand_as(x)",
        "`x` has shape (4, 2, 3)",
    ),
    "zeros": (
        "x",
        "x",
        "x.prod(1, True)",
        "g * y / x",
        "g * torch.func.grad(lambda t: t.prod(1).sum())(x)",
        "`x` has zeros",
    ),
    "threshold": (
        "x, top",
        "x, 20.0",
        "x.clamp(max=top).sin()",
        "g * x.cos(), None",
        "g * x.cos() * (x < top), None",
        "`x` has values up to 40",
    ),
    "mask": (
        "x, keep",
        "x, x == x",
        "x.sin() * keep",
        "g * x.cos(), None",
        "g * x.cos() * keep, None",
        "`keep` holds both True and False",
    ),
    "input's strides": (
        "x",
        "x",
        "x * x",
        "2 * g * x.as_strided(x.shape, g.contiguous().stride())",
        "2 * g * x",
        "`x` is transposed in memory",
    ),
}


@pytest.mark.parametrize("case", LATENT)
def test_a_latent_fault_gets_a_warning_and_a_test_that_passes_once_it_is_fixed(examined, case):
    arguments, given, forward, wrong, right, when = LATENT[case]

    first = examined(script(arguments, given, forward, wrong), explore=True).findings[0]

    assert (first.severity, first.line, first.title.partition(" when ")[2]) == ("warning", 11, when)
    broken, fixed = {}, {}
    exec(function(arguments, forward, wrong) + first.test, broken)
    exec(function(arguments, forward, right) + first.test, fixed)
    with pytest.raises(AssertionError, match=r"error\["):
        broken["test_op"]()
    fixed["test_op"]()


def test_a_fault_at_the_scripts_inputs_is_shrunk(examined):
    source = script("x", "x.repeat(20, 30)", "x.sin()", "g * x.sin()")
    calls = []
    space = {}
    exec(examined(source, explore=True).findings[0].test, space)
    space |= {"Op": None, "assert_correct": lambda _, x: calls.append(x.shape)}
    space["test_op"]()
    assert calls == [(2, 2)]


# Each is right wherever it is meant to be used.
DOMAINS = {
    "normalised": (
        "x, p",
        "x, x.detach().softmax(1)",
        "-(p * x.log_softmax(1)).sum()",
        "g * (x.softmax(1) - p), None",
        "`p` isn't normalised",
    ),
    "symmetric": (
        "v, a",
        "x[0], x.detach().T @ x.detach()",
        "v @ a @ v",
        "2 * g * a @ v, None",
        "`a` isn't symmetric",
    ),
    "positive": ("x", "x.exp()", "x.abs().log()", "g / x.abs()", "`x` has entries of the other sign"),
    "guarded": ("x", "x", "(x.sigmoid() + 1e-9).log()", "g * (1 - x.sigmoid())", "`x` has values up to 30"),
    "one size only": ("x", "x", "x.reshape(24) * 2", "2 * g.view(4, 6)", "`x` has shape (24,)"),
    "permutation": (
        "v, order",
        "x[0], torch.randperm(6)",
        "v[order]",
        "g[order.argsort()], None",
        "`order` repeats an index",
    ),
    "option of backward": ("x, factor", "x, 1.0", "x.sin()", "factor * g * x.cos(), None", "`factor` is 0.7"),
    "broadcast by accident": ("x, w", "x, x[:3] * 2", "x @ w.T", "g @ w, g.T @ x", "`x` has shape (2, 2, 6)"),
}


@pytest.mark.parametrize("case", DOMAINS)
def test_leaving_the_domain_is_only_a_note(examined, case):
    *parts, when = DOMAINS[case]
    diagnosis = examined(script(*parts), explore=True)
    assert diagnosis.is_verified
    assert when in [finding.title.partition(" when ")[2] for finding in diagnosis.findings]


def test_structure_that_a_variation_destroys_is_not_taken_for_a_fault(examined):
    """Rotary embeddings rely on a table whose two halves are equal."""
    source = function("x, s", "x.roll(x.shape[-1] // 2, -1) * s", "g.roll(-(x.shape[-1] // 2), -1) * s, None")
    assert examined(
        source + "Op.apply(x, torch.tensor([0.5, -1.5, 2.0]).repeat(2)).sum().backward()", explore=True
    ).is_verified


def test_a_solver_that_stops_converging_is_only_a_note(examined):
    source = """
        import torch
        class Solve(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                y = torch.zeros_like(x)
                for _ in range(7):
                    y = y - (y**3 + y - x) / (3 * y**2 + 1)
                ctx.save_for_backward(y)
                return y
            @staticmethod
            def backward(ctx, g):
                return g / (3 * ctx.saved_tensors[0] ** 2 + 1)
        Solve.apply(torch.tensor([0.5, -1.0], requires_grad=True)).sum().backward()
    """
    diagnosis = examined(source, explore=True)
    assert diagnosis.is_verified and "up to 30" in diagnosis.findings[0].title


def test_a_lesson_does_not_explore(examined):
    arguments, given, forward, wrong, *_ = LATENT["scalar"]
    assert examined(script(arguments, given, forward, wrong), explore=True, exact=True).is_verified


def test_assert_correct_tries_other_inputs_only_when_asked():
    arguments, _, forward, wrong, *_ = LATENT["scalar"]
    space = {}
    exec(function(arguments, forward, wrong), space)
    assert_correct(space["Op"], space["x"], 1.0)
    with pytest.raises(AssertionError, match=r"`a` is 0\.7"):
        assert_correct(space["Op"], space["x"], 1.0, explore=True)


def test_only_the_whole_budget_is_blamed_on_the_option():
    assert "--budget" not in Budget(30).at_most(3).reason
    assert "--budget" in Budget(1).at_most(3).reason


@pytest.mark.parametrize("seed", range(20))
def test_resizing_keeps_a_call_consistent(seed):
    draw = random.Random(seed)
    rows, classes = draw.sample(range(5, 30), 2)
    labels = torch.tensor([draw.randrange(classes) for _ in range(rows)])
    values, new = (torch.ones(rows, classes, requires_grad=True), labels, classes), draw.randrange(2, 40)

    logits, labels, count = sizes.resized(values, {(0, 1): new})

    assert (logits.shape, logits.requires_grad, count) == ((rows, new), True, new)
    assert labels.shape == (rows,) and 0 <= labels.min() <= labels.max() < new
