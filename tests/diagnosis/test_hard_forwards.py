"""Forwards on which finite differences easily go wrong: large inputs, ties, oscillations and casts."""

import pytest

SCRIPT = """\
import torch
torch.manual_seed({seed})
class Op(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return {forward}
    @staticmethod
    def backward(ctx, g):
        return torch.autograd.functional.vjp(lambda x: {differentiated}, ctx.saved_tensors[0], g)[1]
Op.apply(({x}).requires_grad_()).pow(2).mean().backward()
"""
SMALL, LARGE = "torch.randn(4, 6).double()", "torch.randn(2, 15000).double()"
TIED = "torch.randint(-1, 2, (4, 6)).double()"


@pytest.fixture
def verdicts(examined):
    def verdicts(forward, differentiated, x):
        seeds = range(1 if x == LARGE else 3)
        fields = {"forward": forward, "differentiated": differentiated, "x": x}
        return {examined(SCRIPT.format(seed=seed, **fields)).functions[0].verdict for seed in seeds}

    return verdicts


@pytest.mark.parametrize(
    ("forward", "x"),
    [
        ("(1e5 * x).sin()", SMALL),
        ("x - x.float().tanh()", SMALL),
        ("x + x.bfloat16().sin()", SMALL),
        ("x.half().softmax(1).float()", "torch.randn(4, 6)"),
        ("x.sort().values", LARGE),
        ("x.sort().values", TIED),
        ("x.median(1).values", TIED),
        ("x.cummax(1).values", TIED),
    ],
)
def test_a_right_gradient_is_verified(verdicts, forward, x):
    assert verdicts(forward, forward, x) == {"verified"}


@pytest.mark.parametrize(
    ("forward", "differentiated", "x"),
    [
        ("(1e5 * x).sin()", "(1e5 * x).sin() / 2", SMALL),
        ("x + x.float().sin()", "x + 0", SMALL),
        ("x + x.bfloat16().sin()", "x + 0", SMALL),
        ("2 * x.clamp(-3.5, 3.5)", "2 * x", LARGE),  # a dozen entries
        ("x.sin()", "x.sin() * (x != 0)", TIED),  # right once the ties are broken
        ("x.amax(1)", "(x * (x == x.amax(1, True))).sum(1)", TIED),
    ],
)
def test_a_wrong_gradient_is_faulty(verdicts, forward, differentiated, x):
    assert verdicts(forward, differentiated, x) == {"faulty"}


def test_an_oscillation_that_no_step_resolves_is_not_checked(verdicts):
    assert verdicts("(1e9 * x).sin()", "(1e9 * x).sin()", SMALL) == {"not checked"}


@pytest.mark.parametrize(
    ("usual", "late"), [("'sin'", "'cos'"), ("0.0", "0.3"), ("0", "1"), ("None", "torch.cos")]
)
def test_a_late_call_with_another_option_is_checked(examined, usual, late):
    diagnosis = examined(f"""
        import torch
        class Wave(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, option):
                ctx.save_for_backward(x)
                return x.sin() if option == {usual} else x.cos()
            @staticmethod
            def backward(ctx, g):
                return g * ctx.saved_tensors[0].cos(), None
        x = torch.randn(3, requires_grad=True)
        for option in [{usual}] * 20 + [{late}]:
            Wave.apply(x, option).sum().backward()
    """)
    assert diagnosis.functions[0].verdict == "faulty"
    assert any(text.endswith("That holds for only some calls.") for text in diagnosis.checked)


@pytest.mark.parametrize(
    ("forward", "gradient", "shape", "repaired"),
    [
        ("x.logsumexp(dim)", "g.unsqueeze(-1) * (x - y.unsqueeze(-1)).exp()", "4, 4", "y.unsqueeze(ctx.dim)"),
        ("x / x.square().mean().sqrt()", "(g - y * (g @ y) / (len(x) - 1)) * y / x", "768", "/ (len(x)))"),
    ],
)
def test_a_repair_is_not_one_that_passes_by_chance(examined, forward, gradient, shape, repaired):
    diagnosis = examined(f"""
        import torch
        class Op(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, dim):
                ctx.save_for_backward(x, y := {forward})
                ctx.dim = dim
                return y
            @staticmethod
            def backward(ctx, g):
                x, y = ctx.saved_tensors
                return {gradient}, None
        torch.manual_seed(0)
        Op.apply(torch.randn({shape}, requires_grad=True), 0).pow(2).sum().backward()
    """)
    assert repaired in diagnosis.findings[0].repair.after
