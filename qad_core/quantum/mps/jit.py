"""Compile a step to machine code, with the vector lanes running across kets.

Steps go straight to LLVM through llvmlite, numba's own back end. That takes milliseconds, where
numba's front end needs seconds for the same straight-line code, so they need no cache on disk.
"""

import threading
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.mps.steps import Name, ReverseStep, Step
from qad_core.quantum.statevector.lanes import intrinsic

_INDEX = ir.IntType(64)
_MOST_HELD = 8
_LOCK = threading.Lock()


def lanes_of(dtype: np.dtype) -> int:
    return 64 // dtype.itemsize


def compile_seconds(step: Step) -> float:
    return 4e-3 + 1e-4 * step.n_terms + 3e-8 * step.n_terms**2


def address_of(step: Step, dtype: np.dtype) -> int:
    """Return the address of `step(environment, next, bra, ket, n_bras)`.

    The environments are (n_bras, size, lanes). `bra` and `ket` point into packed blocks, at the
    site's first value: for the first bra, and for the first of `lanes` kets. A `ReverseStep` takes
    three more pointers.
    """
    with _LOCK:
        return _compiled(step, dtype).get_function_address("step")


@intrinsic
def call_step(_: Any, *integers: Any) -> Any:
    """Call a compiled step from numba: give its address, and then its arguments as integers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, *arguments = cgutils.unpack_tuple(builder, args[0])
        pointer = ir.FunctionType(ir.VoidType(), [_INDEX] * len(arguments)).as_pointer()
        builder.call(builder.inttoptr(address, pointer), arguments)
        return context.get_dummy_value()

    return types.none(types.StarArgTuple.from_types(integers)), generate


@cache
def _compiled(step: Step, dtype: np.dtype) -> Any:
    """Return the engine that owns the code; the cache keeps it alive."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=2
    )
    # A context of its own keeps this apart from whatever numba is compiling on another thread.
    module = llvm.parse_assembly(str(_module(step, dtype)), llvm.create_context())
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


def _module(step: Step, dtype: np.dtype) -> ir.Module:
    lanes = lanes_of(dtype)
    scalar = ir.DoubleType() if dtype == np.float64 else ir.FloatType()
    vector = ir.VectorType(scalar, lanes)
    module = ir.Module()
    pointers = [scalar.as_pointer()] * (7 if isinstance(step, ReverseStep) else 4)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [*pointers, _INDEX]), "step")
    source, target, bra, ket, *slopes, n_bras = function.args
    entry, loop, end = (function.append_basic_block() for _ in range(3))
    builder = ir.IRBuilder(entry)

    def vector_at(base: Any, offset: int) -> Any:
        return builder.bitcast(builder.gep(base, [_INDEX(offset)]), vector.as_pointer())

    known: dict[Name, Any] = {Name("one", 0): ir.Constant(vector, [1.0] * lanes)}
    # The kets are the same for every bra, so they are loaded before the loop if registers allow.
    ket_names = {y for _, terms in step.sums for _, _, y in terms if y.role == "b"}
    crowded = len(ket_names) > _MOST_HELD
    for name in () if crowded else sorted(ket_names):
        known[name] = builder.load(vector_at(ket, name.number * BLOCK_ROWS), align=64)
    builder.branch(loop)
    builder.position_at_end(loop)
    row = builder.phi(_INDEX)
    bra = builder.gep(bra, [row])

    def of_row(base: Any, n_vectors: int) -> Any:
        return builder.gep(base, [builder.mul(row, _INDEX(n_vectors * lanes))])

    # By role: where its vectors are, and the step from one to the next.
    memory = {
        "e": (of_row(source, step.n_in), lanes),
        "o": (of_row(target, step.n_out), lanes),
        "b": (ket, BLOCK_ROWS),
    }
    if slopes:
        memory["do"] = memory["o"]
        memory["de"] = of_row(slopes[0], step.n_in), lanes
        memory["da"], memory["db"] = (of_row(slopes[1], 1), lanes * lanes), (slopes[2], BLOCK_ROWS)

    def place_of(name: Name) -> Any:
        return vector_at(memory[name.role][0], name.number * memory[name.role][1])

    def value(name: Name) -> Any:
        if name not in known and name.role in memory:
            known[name] = builder.load(place_of(name), align=64)
        elif name not in known:
            number = builder.load(builder.gep(bra, [_INDEX(name.number * BLOCK_ROWS)]))
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            everywhere = ir.VectorType(ir.IntType(32), lanes)(None)
            known[name] = builder.shuffle_vector(first, first, everywhere)
        return known[name]

    flags = ("contract", "nsz")
    for name, terms in step.sums:
        place = place_of(name) if name.role in memory else None
        adds = step.adds if name.role == "o" else name.role in ("da", "db")
        total = builder.load(place, align=64) if adds else vector(None)
        for sign, x, y in terms:
            term = builder.fmul(value(x), value(y), flags=flags)
            total = (builder.fadd if sign > 0 else builder.fsub)(total, term, flags=flags)
        known[name] = total
        if place:
            builder.store(total, place, align=64)
        if place and crowded:  # Loading an input again is cheaper than spilling it.
            for loaded in [other for other in known if other.role in ("e", "a", "b", "do")]:
                del known[loaded]
    following = builder.add(row, _INDEX(1))
    row.add_incoming(_INDEX(0), entry)
    row.add_incoming(following, loop)
    builder.cbranch(builder.icmp_signed("<", following, n_bras), loop, end)
    builder.position_at_end(end)
    builder.ret_void()
    return module
