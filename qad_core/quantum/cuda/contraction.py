"""A schedule of MPS steps as one Triton kernel, which keeps the environments in registers."""

import hashlib
import linecache
from functools import cache
from typing import Any

import triton
import triton.language as tl

from qad_core.quantum.mps.steps import Name, Step

_TEMPLATE = """\
def contract(lines, n_lines, bras, kets, out, n_bras, n_kets, bra_step, ket_step,
             HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    across = tl.cdiv(n_kets, WIDTH)
    i = (tl.program_id(0) // across * HEIGHT + tl.arange(0, HEIGHT))[:, None]
    j = (tl.program_id(0) % across * WIDTH + tl.arange(0, WIDTH))[None, :]
    bras += tl.minimum(i, n_bras - 1)
    kets += tl.minimum(j, n_kets - 1)
    zero = tl.zeros((HEIGHT, WIDTH), out.dtype.element_ty)
    one0 = zero + 1
    total0, total1 = zero, zero
{environment}
    line = 0
    while line < n_lines:
        step = tl.load(lines + 3 * line)
        a = bras + tl.load(lines + 3 * line + 1) * bra_step
        b = kets + tl.load(lines + 3 * line + 2) * ket_step
{steps}
        line += 1
    fidelity = tl.minimum(total0 * total0 + total1 * total1, 1.0)
    tl.store(out + i * n_kets + j, fidelity, (i < n_bras) & (j < n_kets))
"""


@cache
def contraction_kernel(steps: tuple[Step, ...]) -> Any:
    """Return the kernel. Value v of bra i is at `bras[v · bra_step + i]`, and so for kets."""
    size = max(step.n_out for step in steps)
    source = _TEMPLATE.format(
        environment="\n".join(f"    e{k} = zero" for k in range(size)),
        steps="\n".join(line for number, step in enumerate(steps) for line in _lines(number, step)),
    )
    # Triton reads a kernel's source back through `inspect`.
    filename = f"qad_contract_{hashlib.sha256(source.encode()).hexdigest()[:16]}.py"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"tl": tl, "__name__": __name__}
    exec(compile(source, filename, "exec"), namespace)
    sizes = ["n_lines", "n_bras", "n_kets", "bra_step", "ket_step"]
    return triton.jit(namespace["contract"], do_not_specialize=sizes)


def _lines(number: int, step: Step) -> list[str]:
    def local(name: Name) -> str:
        return str(name) if name.role in ("e", "one") else f"{name}_{number}"

    loaded = set()
    body = []
    for name, terms in step.sums:
        for operand in (operand for _, *operands in terms for operand in operands):
            if operand.role in ("a", "b") and operand not in loaded:
                loaded.add(operand)
                stride = "bra_step" if operand.role == "a" else "ket_step"
                body.append(
                    f"{local(operand)} = tl.load({operand.role} + {operand.number} * {stride})"
                )
        products = (f"{'+' if sign > 0 else '-'} {local(x)} * {local(y)}" for sign, x, y in terms)
        body.append(f"{local(name)} = {' '.join(products).removeprefix('+ ') or 'zero'}")
    for k in range(step.n_out):
        body.append(f"total{k} += o{k}_{number}" if step.closes else f"e{k} = o{k}_{number}")
    return [f"{' ' * 8}if step == {number}:", *(" " * 12 + line for line in body)]
