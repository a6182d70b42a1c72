"""The small changes to one statement that are tried as repairs."""

import ast
import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from torch import Tensor

from gradclinic.tracing.source import dotted, own_nodes

_OPERATORS: dict[type[ast.AST], tuple[type[Any], ...]] = {
    ast.Add: (ast.Sub, ast.Mult),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div, ast.Add, ast.MatMult),
    ast.Div: (ast.Mult,),
    ast.MatMult: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.Lt: (ast.Gt, ast.LtE),
    ast.Gt: (ast.Lt, ast.GtE),
    ast.LtE: (ast.GtE, ast.Gt, ast.Lt),
    ast.GtE: (ast.LtE, ast.Lt, ast.Gt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
}
_SIBLINGS = "sum mean, add sub, mul div, max min, amax amin, sin cos, exp log, sqrt rsqrt, tanh sigmoid"


class Edit(NamedTuple):
    """The nodes are all replaced by the new text."""

    nodes: tuple[Any, ...]
    text: str


def _filled(template: str, *nodes: ast.AST) -> str:
    return ast.unparse(ast.parse(template.format(*(f"({ast.unparse(node)})" for node in nodes))))


def _with(node: ast.AST, **fields: Any) -> str:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return ast.unparse(changed)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _alike(a: object, b: object) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.shape == b.shape and a.dtype == b.dtype
    return _is_number(a) and _is_number(b)


def _corrections(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.BinOp(left=left, op=op, right=right):
            yield from (_with(node, op=other()) for other in _OPERATORS.get(type(op), ()))
            yield from map(ast.unparse, (left, right))
            if not isinstance(op, ast.Add | ast.Mult | ast.Pow):
                yield _with(node, left=right, right=left)
        case ast.AugAssign(op=op):
            yield from (_with(node, op=other()) for other in _OPERATORS.get(type(op), ()))
        case ast.Assign(targets=[target], value=value):
            yield f"{ast.unparse(target)} += {ast.unparse(value)}"
        case ast.Compare(ops=[op]):
            yield from (_with(node, ops=[other()]) for other in _OPERATORS.get(type(op), ()))
        case ast.UnaryOp(operand=operand) | ast.Attribute(value=operand, attr="T" | "mT" | "H" | "mH"):
            yield ast.unparse(operand)
        case ast.Constant(value=bool() as flag):
            yield str(not flag)
        case ast.Constant(value=int() | float() as number):
            halves = (number * 2, number / 2) if isinstance(number, float) else ()
            yield from map(str, dict.fromkeys((number - 1, number + 1, *halves, -1)))
        case ast.Call(func=ast.Attribute(value=owner, attr=name) as function, args=args):
            stem = name.rstrip("_")
            for pair in map(str.split, _SIBLINGS.split(",")):
                for other in set(pair) - {stem} if stem in pair else ():
                    yield _with(node, func=ast.Attribute(function.value, name.replace(stem, other)))
            yield ast.unparse(args[0] if dotted(owner) == "torch" and args else owner)
            if len(args) > 1:
                yield _with(node, args=[*args[:-2], args[-1], args[-2]])
            if stem in ("sum", "mean") and all(word.arg != "keepdim" for word in node.keywords):
                yield _with(node, keywords=[*node.keywords, ast.keyword("keepdim", ast.Constant(True))])


def _terms(statement: ast.stmt) -> list[ast.expr]:
    """What a statement computes, with the terms of its sums and the operands of its matrix products."""
    value = getattr(statement, "value", None)
    terms = list(value.elts) if isinstance(value, ast.Tuple) else [value] if value else []
    for node in own_nodes(statement):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.MatMult):
            terms += [node.left, node.right]
        elif isinstance(node, ast.Call) and dotted(node.func).startswith("torch."):
            terms += node.args[:3]
    return [term for term in terms if not isinstance(term, ast.Constant | ast.Starred)]


def corrections(statement: ast.stmt, scope: Mapping[str, object]) -> Iterator[Edit]:
    """Another operator, constant or function, or one less."""
    for node in [statement, *own_nodes(statement)]:
        yield from (Edit((node,), text) for text in _corrections(node))


def other_variables(statement: ast.stmt, scope: Mapping[str, object]) -> Iterator[Edit]:
    """A variable in place of a similar one, or of a constant."""
    nodes = list(own_nodes(statement))
    for node in nodes:
        if isinstance(getattr(node, "ctx", None), ast.Load) and (name := dotted(node)) in scope:
            others = (other for other in scope if other != name and _alike(scope[name], scope[other]))
            yield from (Edit((node,), other) for other in others)
    constants = [node for node in nodes if isinstance(node, ast.Constant) and _is_number(node.value)]
    # `-1` goes before its `1`. Where `dim` is 0, `-dim` would also pass, though by chance.
    signed = [node for node in nodes if isinstance(node, ast.UnaryOp) and node.operand in constants]
    for number in dict.fromkeys(map(ast.unparse, [*signed, *constants])):
        equal = tuple(node for node in (*signed, *constants) if ast.unparse(node) == number)
        for name in (name for name in scope if _is_number(scope[name])):
            yield from (Edit(some, name) for some in dict.fromkeys([equal, *zip(equal)]))


def small_additions(statement: ast.stmt, scope: Mapping[str, object]) -> Iterator[Edit]:
    """A sign, a transpose or a constant more."""
    for template in ("-{}", "{}.mT", "2 * {}", "{} / 2", "{}.conj()"):
        yield from (Edit((term,), _filled(template, term)) for term in _terms(statement))
    for node in own_nodes(statement):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
            for side in (side for side in (node.left, node.right) if not isinstance(side, ast.Constant)):
                for template in ("{} - 1", "{} + 1", "1 - {}", "{} ** 2"):
                    yield Edit((side,), _filled(template, side))


def additions(statement: ast.stmt, scope: Mapping[str, object]) -> Iterator[Edit]:
    """A factor, a divisor or a term more, from the variables at hand."""
    tensors = {name: value for name, value in scope.items() if isinstance(value, Tensor)}
    sizes = {value.numel(): f"{name}.numel()" for name, value in reversed(tensors.items())}
    for name, tensor in reversed(tensors.items()):
        # The last dimension is called -1, which stays right when the input gets more leading dimensions.
        dims = [*range(tensor.dim() - 1), -1] if tensor.dim() > 1 else range(tensor.dim())
        sizes |= {tensor.shape[dim]: f"{name}.shape[{dim}]" for dim in dims}
    for term in _terms(statement):
        for name in scope:
            yield from (Edit((term,), _filled(f"{{}} {sign} {name}", term)) for sign in "*/+-")
        for size in (text for number, text in sizes.items() if number > 1):
            yield from (Edit((term,), _filled(f"{{}} {sign} {size}", term)) for sign in "/*")


def applied(edit: Edit, lines: list[str], first: int, *, enclosed: bool) -> list[str]:
    """`lines` start at line `first` of their file. With `enclosed`, the new text gets parentheses."""
    data = [line.encode() for line in lines]  # columns count bytes
    for node in sorted(edit.nodes, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        start, end = node.lineno - first, node.end_lineno - first
        text = f"({edit.text})" if enclosed and isinstance(node, ast.expr) else edit.text
        data[start : end + 1] = [
            data[start][: node.col_offset] + text.encode() + data[end][node.end_col_offset :]
        ]
    return [line.decode() for line in data]
